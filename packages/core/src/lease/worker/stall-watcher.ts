import type { Clock } from '@leasehold/watchdog';
import type { SharedClock } from '../../redis/driver.js';
import type { ScriptParts } from '../../redis/protocol/script.js';
import { BackgroundTimer } from '../../util/background-timer.js';
import type { FromWorker, Introduction, SegmentMemory, ToWorker } from './messages.js';
import { beatInterval, Pulse, stallThreshold } from './pulse.js';
import { hasHolds } from './slot.js';

// A connection is kept this long after a stall, since one often follows another.
const LINGER = 30_000;

/** All that the worker has been told of one client. Scripts and segments are added as they come. */
export interface Briefing extends Introduction {
  readonly directions: unknown;
  readonly scripts: ReadonlyMap<number, ScriptParts>;
  readonly segments: readonly SegmentMemory[];
  readonly onTrouble: (message: string) => void;
}

/** What the watcher needs of a `Renewer`, whose code is loaded only at the first stall. */
export interface Renewing {
  renewDue(): void;
  close(): void;
}

export interface WatcherParts {
  readonly clock: Clock;
  readonly sharedClock: SharedClock;
  readonly send: (message: FromWorker) => void;
  readonly openRenewer: (briefing: Briefing) => Renewing;
}

class WatchedClient {
  readonly scripts = new Map<number, ScriptParts>();
  readonly segments: SegmentMemory[] = [];
  private readonly pulse: Pulse;
  private readonly looking: BackgroundTimer;
  private readonly hangingUp: BackgroundTimer;
  private route: { directions: unknown } | undefined;
  private renewer: Renewing | undefined;
  private hasRecovered = false;

  constructor(
    private readonly parts: WatcherParts,
    private readonly introduction: Introduction,
  ) {
    this.pulse = new Pulse(parts.sharedClock, introduction.pulse);
    this.looking = new BackgroundTimer(parts.clock, () => this.look());
    this.hangingUp = new BackgroundTimer(parts.clock, () => this.hangUp());
  }

  redirect(directions: unknown): void {
    this.route = { directions };
    this.hangUp();
  }

  look(): void {
    const { pulse, looking, hangingUp } = this;
    const { watchdogTimeout } = this.introduction.settings;
    if (!pulse.isBeating) return;
    const untilStall = stallThreshold(watchdogTimeout) - pulse.age;
    if (untilStall > 0) return looking.within(Math.ceil(untilStall));
    looking.within(beatInterval(watchdogTimeout));
    hangingUp.cancel();
    hangingUp.within(LINGER);
    try {
      (this.renewer ??= this.connect())?.renewDue();
    } catch (error) {
      // One client's options must not end the thread that keeps the others' holds.
      this.route = undefined;
      this.hangUp();
      this.onTrouble((error as Error).message);
    }
  }

  /** Its connection may be in any state, so the next look opens another. */
  recover(message: string): void {
    if (this.renewer === undefined) return;
    // A blocked thread reads no messages, so an error that recurs would pile them up.
    if (!this.hasRecovered) this.onTrouble(message);
    this.hasRecovered = true;
    this.hangUp();
  }

  close(): void {
    this.looking.close();
    this.hangingUp.close();
    this.hangUp();
  }

  private connect(): Renewing | undefined {
    const { parts, introduction, route, scripts, segments, onTrouble } = this;
    // The pulse goes on for a moment after the last release.
    if (route === undefined || !segments.some(hasHolds)) return undefined;
    return parts.openRenewer({ ...introduction, ...route, scripts, segments, onTrouble });
  }

  private readonly onTrouble = (message: string): void =>
    this.parts.send({ type: 'trouble', clientId: this.introduction.client.id, message });

  private hangUp(): void {
    const { renewer } = this;
    this.renewer = undefined;
    renewer?.close();
  }
}

/** All that the worker thread runs until a client's event loop stalls: it looks at their pulses. */
export class StallWatcher {
  private readonly clients = new Map<string, WatchedClient>();

  constructor(private readonly parts: WatcherParts) {
    parts.send({ type: 'ready' });
  }

  /** After an error that nothing has caught. A blocked main thread could not start another worker. */
  recover(message: string): void {
    for (const client of this.clients.values()) client.recover(message);
  }

  receive(message: ToWorker): void {
    const { clients } = this;
    const { clientId } = message;
    const client = clients.get(clientId);
    if (message.type === 'join') clients.set(clientId, new WatchedClient(this.parts, message));
    else if (message.type === 'directions') client?.redirect(message.directions);
    else if (message.type === 'script') client?.scripts.set(message.id, message.parts);
    else if (message.type === 'segment') client?.segments.push(message);
    else if (message.type === 'wake') client?.look();
    else if (clients.delete(clientId)) client?.close();
  }
}
