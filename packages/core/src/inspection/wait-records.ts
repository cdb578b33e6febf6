import type { Acquisition } from '../lease/acquisition.js';
import { isKeptAsHash } from '../lease/leasable.js';
import type { Keys } from '../redis/protocol/keys.js';
import type { Transport } from '../redis/transport/transport.js';
import type { AgeObserver } from '../util/ageing.js';
import { BackgroundTimer } from '../util/background-timer.js';
import { ExpiringRecords } from './expiring-records.js';
import type { Identity } from '../lease/records/script.js';

const REFRESH_INTERVAL = 10_000;
// A line that keeps moving is written no more often than this.
const UPDATE_DELAY = 200;

interface Waiting {
  readonly connectionName: string;
  readonly count: number;
  /** How long the first of them has waited. */
  readonly age: number;
}

export const waitersBoard = new ExpiringRecords<Waiting>('waiters', 2.5 * REFRESH_INTERVAL);

interface Line {
  readonly keys: Keys;
  /** Oldest first. */
  readonly calls: Set<Acquisition>;
}

/** Puts on record how many of this client's calls have long been waiting for each name. */
export class WaitRecords implements AgeObserver<Acquisition> {
  private readonly lines = new Map<string, Line>();
  private readonly changed = new Set<Line>();
  private readonly writing: BackgroundTimer;
  private readonly refreshing: BackgroundTimer;

  constructor(
    private readonly transport: Transport,
    private readonly client: Identity,
  ) {
    const { clock } = transport.connection.timers;
    this.writing = new BackgroundTimer(clock, () => this.write());
    this.refreshing = new BackgroundTimer(clock, () => {
      for (const line of this.lines.values()) this.changed.add(line);
      this.write();
    });
  }

  onLasting(call: Acquisition): void {
    if (!isKeptAsHash(call.primitive)) return;
    const { keys } = call.primitive;
    const known = this.lines.get(keys.main);
    const line = known ?? { keys, calls: new Set() };
    this.lines.set(keys.main, line);
    line.calls.add(call);
    this.changed.add(line);
    this.writing.within(known ? UPDATE_DELAY : 0);
  }

  onEnded(call: Acquisition): void {
    const line = isKeptAsHash(call.primitive) && this.lines.get(call.primitive.keys.main);
    if (!line || !line.calls.delete(call)) return;
    this.changed.add(line);
    this.writing.within(line.calls.size > 0 ? UPDATE_DELAY : 0);
  }

  close(): void {
    this.writing.close();
    this.refreshing.close();
    if (this.transport.connection.isReady) this.write();
  }

  private write(): void {
    const { transport } = this;
    const { id, connectionName } = this.client;
    for (const { keys, calls } of this.changed) {
      const [first] = calls;
      if (first === undefined) this.lines.delete(keys.main);
      const age = Math.round(transport.connection.timers.now() - (first?.startedAt ?? 0));
      const notice = { connectionName, count: calls.size, age };
      // No retries: the next refresh mends a miss, and a notice lapses by itself.
      transport.cleanUp(
        first ? waitersBoard.post(keys, id, notice) : waitersBoard.unpost(keys, id),
        0,
      );
    }
    this.changed.clear();
    if (this.lines.size > 0) this.refreshing.within(REFRESH_INTERVAL);
    else this.refreshing.cancel();
  }
}
