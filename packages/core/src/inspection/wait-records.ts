import type { Acquisition } from '../lease/acquisition.js';
import { HashResource } from '../lock/hash-resource.js';
import type { Keys } from '../redis/protocol/keys.js';
import type { Transport } from '../redis/transport/transport.js';
import type { AgeObserver } from '../util/ageing.js';
import { BackgroundTimer } from '../util/background-timer.js';
import { ExpiringRecords } from './expiring-records.js';
import type { Identity } from '../lease/records/script.js';

const REFRESH_INTERVAL = 10_000;
// A name whose waiters keep changing is written no more often than this.
const UPDATE_DELAY = 200;

interface Waiting {
  readonly connectionName: string;
  readonly count: number;
  /** How long the first of them has waited. */
  readonly age: number;
}

export const waiterRecords = new ExpiringRecords<Waiting>('waiters', 2.5 * REFRESH_INTERVAL);

interface WaitsOnKey {
  readonly keys: Keys;
  /** Oldest first. */
  readonly calls: Set<Acquisition>;
}

/** Records in Redis how many of this client's calls have long been waiting for each name. */
export class WaitRecords implements AgeObserver<Acquisition> {
  private readonly byKey = new Map<string, WaitsOnKey>();
  private readonly changed = new Set<WaitsOnKey>();
  private readonly writing: BackgroundTimer;
  private readonly refreshing: BackgroundTimer;

  constructor(
    private readonly transport: Transport,
    private readonly client: Identity,
  ) {
    const { clock } = transport.connection.timers;
    this.writing = new BackgroundTimer(clock, () => this.write());
    this.refreshing = new BackgroundTimer(clock, () => {
      for (const waits of this.byKey.values()) this.changed.add(waits);
      this.write();
    });
  }

  onLasting(call: Acquisition): void {
    if (!(call.primitive instanceof HashResource)) return;
    const { keys } = call.primitive;
    const known = this.byKey.get(keys.main);
    const waits = known ?? { keys, calls: new Set() };
    this.byKey.set(keys.main, waits);
    waits.calls.add(call);
    this.changed.add(waits);
    this.writing.within(known ? UPDATE_DELAY : 0);
  }

  onEnded(call: Acquisition): void {
    const waits =
      call.primitive instanceof HashResource && this.byKey.get(call.primitive.keys.main);
    if (!waits || !waits.calls.delete(call)) return;
    this.changed.add(waits);
    this.writing.within(waits.calls.size > 0 ? UPDATE_DELAY : 0);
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
      if (first === undefined) this.byKey.delete(keys.main);
      const age = Math.round(transport.connection.timers.now() - (first?.startedAt ?? 0));
      const record = { connectionName, count: calls.size, age };
      // Do not retry: the next refresh makes up for a failure, and a stale record expires by
      // itself.
      transport.cleanUp(
        first ? waiterRecords.post(keys, id, record) : waiterRecords.unpost(keys, id),
        0,
      );
    }
    this.changed.clear();
    if (this.byKey.size > 0) this.refreshing.within(REFRESH_INTERVAL);
    else this.refreshing.cancel();
  }
}
