import type { Clock } from '@leasehold/watchdog';
import type { SharedClock } from '../../redis/driver.js';
import type { ScriptParts } from '../../redis/protocol/script.js';
import { BackgroundTimer } from '../../util/background-timer.js';
import type { FromWorker, ClientInfo, SegmentMemory, ToWorker } from './messages.js';
import { beatInterval, Heartbeat, stallThreshold } from './heartbeat.js';
import { hasHolds } from './slot.js';

// A connection is kept this long after a stall, since one often follows another.
const LINGER = 30_000;

/** All that the worker has been told of one client. Scripts and segments are added as they come. */
export interface RenewerInput extends ClientInfo {
  readonly directions: unknown;
  readonly scripts: ReadonlyMap<number, ScriptParts>;
  readonly segments: readonly SegmentMemory[];
  readonly onRenewalFailure: (message: string) => void;
}

/** What the watcher needs of a `Renewer`, whose code is loaded only at the first stall. */
export interface RenewerHandle {
  renewDue(): void;
  close(): void;
}

export interface WatcherParts {
  readonly clock: Clock;
  readonly sharedClock: SharedClock;
  readonly send: (message: FromWorker) => void;
  readonly openRenewer: (input: RenewerInput) => RenewerHandle;
}

class WatchedClient {
  readonly scripts = new Map<number, ScriptParts>();
  readonly segments: SegmentMemory[] = [];
  private readonly heartbeat: Heartbeat;
  private readonly checkTimer: BackgroundTimer;
  private readonly disconnectTimer: BackgroundTimer;
  private route: { directions: unknown } | undefined;
  private renewer: RenewerHandle | undefined;
  private hasRecovered = false;

  constructor(
    private readonly parts: WatcherParts,
    private readonly info: ClientInfo,
  ) {
    this.heartbeat = new Heartbeat(parts.sharedClock, info.heartbeat);
    this.checkTimer = new BackgroundTimer(parts.clock, () => this.check());
    this.disconnectTimer = new BackgroundTimer(parts.clock, () => this.disconnect());
  }

  redirect(directions: unknown): void {
    this.route = { directions };
    this.disconnect();
  }

  check(): void {
    const { heartbeat, checkTimer, disconnectTimer } = this;
    const { watchdogTimeout } = this.info.settings;
    if (!heartbeat.isBeating) return;
    const untilStall = stallThreshold(watchdogTimeout) - heartbeat.age;
    if (untilStall > 0) return checkTimer.within(Math.ceil(untilStall));
    checkTimer.within(beatInterval(watchdogTimeout));
    disconnectTimer.cancel();
    disconnectTimer.within(LINGER);
    try {
      (this.renewer ??= this.connect())?.renewDue();
    } catch (error) {
      // One client's options must not end the thread that keeps the others' holds.
      this.route = undefined;
      this.disconnect();
      this.onRenewalFailure((error as Error).message);
    }
  }

  /**
   * After an uncaught error the connection may be in any state, so drop it. The next check
   * reconnects.
   */
  recover(message: string): void {
    if (this.renewer === undefined) return;
    // Report only once: a blocked main thread reads no messages, so repeats would pile up.
    if (!this.hasRecovered) this.onRenewalFailure(message);
    this.hasRecovered = true;
    this.disconnect();
  }

  close(): void {
    this.checkTimer.close();
    this.disconnectTimer.close();
    this.disconnect();
  }

  private connect(): RenewerHandle | undefined {
    const { parts, info, route, scripts, segments, onRenewalFailure } = this;
    // The heartbeat continues briefly after the last release, so there may be nothing to renew.
    if (route === undefined || !segments.some(hasHolds)) return undefined;
    return parts.openRenewer({ ...info, ...route, scripts, segments, onRenewalFailure });
  }

  private readonly onRenewalFailure = (message: string): void =>
    this.parts.send({ type: 'trouble', clientId: this.info.client.id, message });

  private disconnect(): void {
    const { renewer } = this;
    this.renewer = undefined;
    renewer?.close();
  }
}

/**
 * Checks each client's heartbeat. It is all that the worker thread runs until one of them stops.
 */
export class StallWatcher {
  private readonly clients = new Map<string, WatchedClient>();

  constructor(private readonly parts: WatcherParts) {
    parts.send({ type: 'ready' });
  }

  /**
   * Carries on after an uncaught error, since a blocked main thread could not start another worker.
   */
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
    else if (message.type === 'wake') client?.check();
    else if (clients.delete(clientId)) client?.close();
  }
}
