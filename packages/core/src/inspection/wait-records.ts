import type { Identity } from '../lease/records/script.js';
import type { ContentionObserver, WaitingCall, WaitingCalls } from '../line/waiting-calls.js';
import type { Keys } from '../redis/protocol/keys.js';
import type { Transport } from '../redis/transport/transport.js';
import { BackgroundTimer } from '../util/background-timer.js';
import { ChurnMap } from '../util/churn-map.js';
import type { Timed, Timers } from '../util/timers.js';
import { beside, ExpiringRecords } from '../lease/records/expiring-records.js';
import type { TopRecord } from '../lease/records/top-record.js';

// A name goes on record once it has been contended for this long: by one wait, or by many short ones.
const LASTING = 1_000;
// Short waits that are further apart than this are not one spell of contention.
const LONGEST_LULL = 500;
const COUNT_INTERVAL = 1_100;
// After a lasting wait has ended, the count is taken sooner, but no more often than this.
const SHORTEST_INTERVAL = 200;
// A count takes time for every name, and must stay a small share of the process's.
const PAUSE_FOR_EACH_NAME = 0.1;
const REFRESH_INTERVAL = 10_000;
// The figures of a name whose waiters keep changing are soon out of date, so its record is short-lived.
const BRISK_INTERVAL = 2_000;
const BRISK_TTL = 5_000;
// Bounds the requests of a client that has short waits on very many names.
const MOST_BRISK_AT_ONCE = 250;

export interface Waiting {
  readonly connectionName: string;
  readonly count: number;
  /** How long the first of them has waited. */
  readonly age: number;
  /** How many grants a second this client has had since its last record. */
  readonly turns?: number;
  readonly ttl?: number;
}

export const waiterRecords = new ExpiringRecords<Waiting>(
  beside('waiters'),
  2.5 * REFRESH_INTERVAL,
);

/** A name on which this client's calls have had to wait. Times are by the clock's `now`. */
class Contended {
  /** When the latest call that had to wait began. */
  blockedAt: number;
  /** Grants since the last record. */
  turns = 0;
  /** Its waiters, and when the first of them began, at the last count. */
  count = 0;
  firstAt = Infinity;
  posted: { at: number; count: number; firstAt: number; isBrisk: boolean } | undefined = undefined;

  constructor(
    readonly keys: Keys,
    readonly since: number,
  ) {
    this.blockedAt = since;
  }

  hasLastingWait(now: number): boolean {
    return now - this.firstAt >= LASTING;
  }

  isBrisk(now: number): boolean {
    return this.turns > 0 || !this.hasLastingWait(now);
  }

  isDue(now: number): boolean {
    const { posted } = this;
    if (posted === undefined) return true;
    if (posted.isBrisk) return now - posted.at >= BRISK_INTERVAL;
    const isAsPosted =
      this.turns === 0 && this.count === posted.count && this.firstAt === posted.firstAt;
    return !isAsPosted || now - posted.at >= REFRESH_INTERVAL;
  }
}

/**
 * Records in Redis how many of this client's calls wait for each contended name, and how fast they
 * are served. It counts them about once a second, so that a turn costs it only a look-up.
 */
export class WaitRecords implements ContentionObserver {
  isFollowing = false;
  private readonly byKey = new ChurnMap<string, Contended>();
  private readonly timers: Timers;
  private readonly counting: BackgroundTimer;
  private isCountDue = false;
  private countedAt = -Infinity;
  private earlyCount: Timed | undefined;
  private isClosed = false;

  constructor(
    private readonly transport: Transport,
    private readonly waiters: WaitingCalls,
    private readonly top: TopRecord,
    private readonly client: Identity,
  ) {
    this.timers = transport.connection.timers;
    this.counting = new BackgroundTimer(this.timers.clock, () => this.count());
  }

  onBlocked({ resource: { keys }, terms: { startedAt } }: WaitingCall): void {
    const name = this.byKey.get(keys.main);
    if (name === undefined) this.byKey.set(keys.main, new Contended(keys, startedAt));
    else if (startedAt > name.blockedAt) name.blockedAt = startedAt;
    this.isFollowing = true;
    this.countSoon();
  }

  onEnded({ resource, terms }: WaitingCall, wasGranted: boolean): void {
    const name = this.byKey.get(resource.keys.main);
    if (name === undefined) return;
    if (wasGranted) name.turns++;
    if (name.posted?.isBrisk !== false || terms.wait === 0) return this.countSoon();
    // This timer keeps the process alive, which could otherwise exit and leave a long-lived record.
    const pause = Math.max(
      SHORTEST_INTERVAL,
      Math.min(this.byKey.size * PAUSE_FOR_EACH_NAME, COUNT_INTERVAL),
    );
    const delay = this.countedAt + pause - this.timers.now();
    this.earlyCount ??= this.timers.after(Math.max(delay, 0), () => this.count());
  }

  close(): void {
    this.isClosed = true;
    this.counting.close();
    if (this.earlyCount !== undefined) this.timers.cancel(this.earlyCount);
    if (this.transport.connection.isReady) for (const name of this.byKey.values()) this.drop(name);
  }

  private countSoon(): void {
    if (this.isCountDue) return;
    this.isCountDue = true;
    this.counting.within(COUNT_INTERVAL);
  }

  private count(): void {
    if (this.isClosed) return;
    const now = (this.countedAt = this.timers.now());
    if (this.earlyCount !== undefined) this.timers.cancel(this.earlyCount);
    this.earlyCount = undefined;
    this.isCountDue = false;
    this.counting.cancel();

    const names = this.stillContended(now);
    const lasting = names.filter(({ since }) => now - since >= LASTING);
    lasting.sort((a, b) => b.count - a.count || b.turns - a.turns);
    let briskLeft = MOST_BRISK_AT_ONCE;
    for (const name of lasting) {
      if (!name.isDue(now)) continue;
      const isOwed = name.hasLastingWait(now) || name.posted?.isBrisk === false;
      if (isOwed || briskLeft-- > 0) this.post(name, now);
    }
    this.top.setWaited(lasting.map(({ keys, count }) => [keys.main, Math.max(count, 1)]));

    this.isFollowing = names.length > 0;
    if (names.some(({ posted }) => posted?.isBrisk !== false)) this.countSoon();
    else if (this.isFollowing) this.counting.within(this.untilRefresh(names, now));
  }

  private untilRefresh(names: Contended[], now: number): number {
    const oldest = names.reduce((at, { posted }) => Math.min(at, posted?.at ?? now), now);
    return Math.max(oldest + REFRESH_INTERVAL - now, COUNT_INTERVAL);
  }

  /** Counts each name's waiters, and drops the names that have calmed down. */
  private stillContended(now: number): Contended[] {
    const names = this.byKey.values();
    for (const name of names) [name.count, name.firstAt] = [0, Infinity];
    for (const { resource, terms, isBlocked } of this.waiters.toArray()) {
      const name = isBlocked && this.byKey.get(resource.keys.main);
      if (!name) continue;
      name.count++;
      name.firstAt = Math.min(name.firstAt, terms.startedAt);
    }
    return names.filter((name) => {
      const isCalm = name.count === 0 && now - name.blockedAt > LONGEST_LULL;
      if (isCalm) this.drop(name);
      return !isCalm;
    });
  }

  /** A failure is not retried: the next refresh makes up for it, and a stale record expires. */
  private post(name: Contended, now: number): void {
    const { id, connectionName } = this.client;
    const { keys, count, firstAt } = name;
    const isBrisk = name.isBrisk(now);
    const period = Math.max(now - (name.posted?.at ?? name.since), LASTING);
    const pace = { turns: Math.round((name.turns / period) * 100_000) / 100, ttl: BRISK_TTL };
    const age = Math.round(Math.max(now - firstAt, 0));
    const record = { connectionName, count, age, ...(isBrisk && pace) };
    this.transport.cleanUp(waiterRecords.post(keys, id, record), 0);
    name.posted = { at: now, count, firstAt, isBrisk };
    name.turns = 0;
  }

  private drop({ keys, posted }: Contended): void {
    this.byKey.delete(keys.main);
    if (posted) this.transport.cleanUp(waiterRecords.unpost(keys, this.client.id), 0);
  }
}
