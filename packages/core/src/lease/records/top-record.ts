import type { HeldLease } from '../held-lease.js';
import type { Identity } from './script.js';
import type { Transport } from '../../redis/transport/transport.js';
import type { AgeObserver } from '../../util/ageing.js';
import { BackgroundTimer } from '../../util/background-timer.js';
import { ExpiringRecords } from './expiring-records.js';

export const TOP_KEY = 'leasehold_top';
const REFRESH_INTERVAL = 10_000;
// A hold that is over within this long of becoming a lasting one costs no request here.
const WRITE_DELAY = 1_000;
const MOST_NAMES = 50;
const MOST_CHARACTERS = 8 * 1024;

/** Keys, each with a figure to rank it by, highest first. */
export type Ranking = (readonly [key: string, figure: number])[];

/** The names of one client that are most worth a look. */
export interface Nominees {
  readonly prefix: string;
  /** With how many of its calls wait. */
  readonly waited: Ranking;
  /** With the age of its oldest hold. */
  readonly held: Ranking;
}

/** One hash for all clients, so that finding the hottest names takes no walk through the keyspace. */
export const topRecords = new ExpiringRecords<Nominees, void>(
  () => [TOP_KEY, TOP_KEY],
  2.5 * REFRESH_INTERVAL,
);

/** Under which the worker thread posts, while the event loop is blocked. */
export const workerIdOf = ({ id }: Identity): string => `${id}:worker`;

/** The first few keys, each once. A name may be 64 KiB long, so their size is bounded too. */
export function firstFew(candidates: Iterable<Ranking[number]>): Ranking {
  const chosen = new Map<string, number>();
  let characters = 0;
  for (const [key, figure] of candidates) {
    if (chosen.size === MOST_NAMES || characters > MOST_CHARACTERS) break;
    if (chosen.has(key)) continue;
    chosen.set(key, figure);
    characters += key.length;
  }
  return [...chosen];
}

/** Tells `leasehold top` which of this client's names have the most waiters, and the oldest holds. */
export class TopRecord implements AgeObserver<HeldLease> {
  /** Oldest first. */
  private readonly lasting = new Set<HeldLease>();
  private waited: Ranking = [];
  private written: { readonly gist: string; readonly at: number } | undefined;
  private mayWorkerHavePosted = false;
  private readonly writing: BackgroundTimer;

  constructor(
    private readonly transport: Transport,
    private readonly client: Identity,
  ) {
    this.writing = new BackgroundTimer(transport.connection.timers.clock, () => this.write());
  }

  onLasting(lease: HeldLease): void {
    this.lasting.add(lease);
    this.writing.within(WRITE_DELAY);
  }

  onEnded(lease: HeldLease): void {
    if (lease.isKnownToWorker) {
      this.mayWorkerHavePosted = true;
      this.writing.within(0);
    }
    if (!this.lasting.delete(lease) || this.written === undefined) return;
    this.writing.within(this.lasting.size > 0 ? WRITE_DELAY : 0);
  }

  setWaited(ranking: Ranking): void {
    this.waited = firstFew(ranking);
    if (this.waited.length > 0 || this.written !== undefined) this.write();
  }

  close(): void {
    this.writing.close();
    this.lasting.clear();
    this.waited = [];
    if (this.transport.connection.isReady) this.write();
  }

  private *holds(now: number): Iterable<Ranking[number]> {
    for (const { primitive, startedAt } of this.lasting) {
      yield [primitive.keys.main, Math.round(now - startedAt)];
    }
  }

  /** A failure is not retried: the next refresh makes up for it, and a stale record expires. */
  private write(): void {
    const { transport, client, waited, written } = this;
    const { timers, keyPrefix: prefix } = transport.connection;
    const now = timers.now();
    const held = firstFew(this.holds(now));
    if (this.mayWorkerHavePosted)
      transport.cleanUp(topRecords.unpost(undefined, workerIdOf(client)), 0);
    this.mayWorkerHavePosted = false;
    if (held.length + waited.length === 0) {
      if (written !== undefined) transport.cleanUp(topRecords.unpost(undefined, client.id), 0);
      this.written = undefined;
      return this.writing.cancel();
    }
    // The figures only choose the names to look at, so a count need not be posted again until it has
    // about doubled or halved.
    const roughly = waited.map(([key, count]) => `${Math.clz32(count)} ${key}`).sort();
    const gist = JSON.stringify([roughly, held.map(([key]) => key)]);
    const untilRefresh = written?.gist === gist ? written.at + REFRESH_INTERVAL - now : 0;
    if (untilRefresh > 0) return this.writing.within(untilRefresh);
    transport.cleanUp(topRecords.post(undefined, client.id, { prefix, waited, held }), 0);
    this.written = { gist, at: now };
    this.writing.within(REFRESH_INTERVAL);
  }
}
