import { LeaseholdError } from '../api/errors.js';
import type { DeadlockStep } from '../api/events.js';
import type { Events } from '../context/events.js';
import type { Acquisition } from '../lease/acquisition.js';
import type { HeldLease } from '../lease/held-lease.js';
import type { LockResource } from '../lock/lock-resource.js';
import { Keys } from '../redis/protocol/keys.js';
import type { Transport } from '../redis/transport/transport.js';
import type { AgeObserver } from '../util/ageing.js';
import { BackgroundTimer } from '../util/background-timer.js';
import { quote } from '../util/quote.js';
import type { Timers } from '../util/timers.js';
import { beside, ExpiringRecords } from '../lease/records/expiring-records.js';
import { type Edge, WaitGraph } from './cycles.js';
import { processIn } from './directory.js';
import { type Identity, readClock } from '../lease/records/script.js';
import { findAwaitingHolds, type DeadlockCandidate, candidateFor } from './deadlock-candidate.js';

const ROUND = 1_200;
// The shorter pause between rounds, for new waits and while a cycle is suspected.
const QUICK_ROUND = 300;
// A cycle is proven once each of its waits has been seen this long after the youngest one began.
const PROOF_AGE = 900;
// Bounds the load on Redis. The oldest waits are posted first, so a deadlock's get their turn.
const MOST_RECORDS = 1_000;
const MOST_KEYS_FOLLOWED = 10_000;

interface BlockedRecord extends Omit<Edge, 'from'> {
  readonly owner: string;
  readonly note: string | undefined;
  /** Whether the holder awaits this wait. If not, the cycle is reported but no wait is failed. */
  readonly isUnder: boolean;
  readonly connectionName: string;
  /** When it was last known to be waiting. */
  readonly seenAt: number;
}

type Step = BlockedRecord & Edge;

const blockedRecords = new ExpiringRecords<BlockedRecord>(beside('blocked'), 2.5 * ROUND, true);

const lockOf = (lease: HeldLease): LockResource => lease.primitive as LockResource;

const signatureOf = (cycle: Step[] = []): string => String(cycle.map((s) => s.waitId).sort());

const victimsAmong = (steps: Step[]) => new WaitGraph(steps.filter((s) => s.isUnder)).victims();

function withinBound(candidates: DeadlockCandidate[]): DeadlockCandidate[] {
  let records = 0;
  return candidates.filter(({ leases }) => (records += leases.size) - leases.size < MOST_RECORDS);
}

const postOf = ({ waitId, seenAt }: Step): string => `${waitId} ${seenAt}`;

/** The records are read at different times. This shows that all the waits existed at one moment. */
function isProven(cycle: Step[], { firstLook }: DeadlockCandidate): boolean {
  // If Redis's clock steps back, what a dead process posted before this wait began looks newer than it.
  if (cycle.some((step) => firstLook?.has(postOf(step)))) return false;
  const closedAt = cycle.reduce((latest, { since }) => Math.max(latest, since), 0);
  return cycle.every(({ seenAt }) => seenAt >= closedAt + PROOF_AGE);
}

/**
 * Finds cycles of holders that wait for each other. Each long wait of a holder is recorded in Redis
 * beside the lock that it holds. Each client follows those records from the locks that it waits
 * for.
 */
export class Deadlocks implements AgeObserver<Acquisition> {
  private readonly candidates = new Map<Acquisition, DeadlockCandidate>();
  private readonly rounds: BackgroundTimer;
  private readonly timers: Timers;
  private isInRound = false;
  private roundAt = -Infinity;

  constructor(
    private readonly transport: Transport,
    private readonly events: Events,
    private readonly client: Identity,
    private readonly mayFail: boolean,
  ) {
    this.timers = transport.connection.timers;
    this.rounds = new BackgroundTimer(this.timers.clock, () => void this.round());
  }

  onLasting(call: Acquisition): void {
    const candidate = candidateFor(call, this.client.id);
    if (candidate === undefined) return;
    this.candidates.set(call, candidate);
    this.rounds.within(Math.max(this.roundAt + QUICK_ROUND - this.timers.now(), 0));
  }

  onEnded(call: Acquisition): void {
    const candidate = this.candidates.get(call);
    this.candidates.delete(call);
    if (this.candidates.size === 0) this.rounds.cancel();
    if (candidate !== undefined) this.unpost(candidate, [...candidate.leases.keys()]);
  }

  close(): void {
    this.rounds.close();
  }

  /**
   * Works out again which holds await the call, since a holder can start or stop awaiting at any
   * time.
   */
  private async review(candidate: DeadlockCandidate): Promise<void> {
    const leases = await findAwaitingHolds(candidate.call, this.timers.clock);
    if (!this.candidates.has(candidate.call)) return;
    const dropped = [...candidate.leases.keys()].filter((lease) => !leases.has(lease));
    this.unpost(candidate, dropped);
    candidate.leases = leases;
    // Most waits started under no hold, and need not be reviewed again.
    if (leases.size === 0 && !candidate.startedUnderHold) this.candidates.delete(candidate.call);
  }

  private unpost(candidate: DeadlockCandidate, leases: HeldLease[]): void {
    if (candidate.since === undefined) return;
    for (const lease of leases) {
      const operation = blockedRecords.unpost(lockOf(lease).keys, this.recordId(candidate, lease));
      this.transport.cleanUp(operation, ROUND);
    }
  }

  private recordId({ waitId }: DeadlockCandidate, lease: HeldLease): string {
    return `${lockOf(lease).fieldOf(lease.owner)} ${waitId}`;
  }

  private async round(): Promise<void> {
    if (this.isInRound) return this.rounds.within(QUICK_ROUND);
    this.isInRound = true;
    this.roundAt = this.timers.now();
    const oldest = withinBound([...this.candidates.values()]);
    await Promise.all(oldest.map((candidate) => this.review(candidate)));
    // Apply the bound again, since only the review has shown how many records a new wait needs.
    const candidates = withinBound(oldest).filter(
      ({ leases, call }) => leases.size > 0 && this.candidates.has(call),
    );
    // After an outage or a refusal, the next round starts afresh.
    if (candidates.length > 0) await this.postAndSearch(candidates).catch(() => undefined);
    this.isInRound = false;
    if (this.candidates.size === 0) return this.rounds.cancel();
    const dueAt = candidates.reduce((first, each) => Math.min(first, each.dueAt), Infinity);
    this.rounds.within(Math.min(Math.max(dueAt - this.timers.now(), QUICK_ROUND), ROUND));
  }

  private async postAndSearch(candidates: DeadlockCandidate[]): Promise<void> {
    const now = await this.transport.call(readClock((candidates[0] as DeadlockCandidate).wanted));
    // Also post those that are nearly due, so that they share a batch.
    const due = candidates.filter(({ dueAt }) => dueAt < this.timers.now() + QUICK_ROUND);
    await Promise.allSettled(due.flatMap((candidate) => this.post(candidate, now)));
    if (!this.mayFail && !this.events.wants('deadlock')) return;
    const steps = await this.explore(candidates);
    const graph = new WaitGraph(steps);
    if (!graph.hasCycle) return;
    const byId = new Map(candidates.map((candidate) => [candidate.waitId, candidate]));
    for (const candidate of candidates) {
      const cycle = graph.cycleOf(candidate.waitId);
      const signature = signatureOf(cycle);
      if (cycle === undefined || candidate.reported.has(signature)) continue;
      candidate.dueAt = 0;
      if (!isProven(cycle, candidate)) continue;
      for (const step of cycle) byId.get(step.waitId)?.reported.add(signature);
      this.events.emit('deadlock', { cycle: cycle.map((step) => this.describe(step)) });
    }
    const own = [...victimsAmong(steps)].filter(
      ([id, cycle]) => byId.has(id) && isProven(cycle, byId.get(id) as DeadlockCandidate),
    );
    const still = own.length === 0 ? undefined : victimsAmong(await this.explore(candidates));
    for (const [id, cycle] of own) {
      if (signatureOf(still?.get(id)) === signatureOf(cycle)) this.fail(byId.get(id), cycle);
    }
  }

  private post(candidate: DeadlockCandidate, now: number): Promise<unknown>[] {
    const { transport, timers, mayFail } = this;
    const { call, waitId, wanted, leases } = candidate;
    if (!this.candidates.has(call)) return [];
    const since = (candidate.since ??= Math.round(now - (timers.now() - call.startedAt)));
    candidate.dueAt = timers.now() + ROUND;
    const { connectionName } = this.client;
    const wait = { waitId, to: wanted, since, seenAt: now, mayFail, connectionName };
    return [...leases]
      .filter(([lease]) => lease.watched)
      .map(([lease, isUnder]) => {
        const record = { ...wait, owner: lease.owner, note: lease.note, isUnder };
        const id = this.recordId(candidate, lease);
        return transport.call(blockedRecords.post(lockOf(lease).keys, id, record));
      });
  }

  private async explore(candidates: DeadlockCandidate[]): Promise<Step[]> {
    const { transport } = this;
    const seen = new Set<string>();
    const steps: Step[] = [];
    const follow = async (from: string): Promise<void> => {
      if (seen.has(from) || seen.add(from).size > MOST_KEYS_FOLLOWED) return;
      const keys = new Keys('', from, transport.connection);
      const records = await transport.call(blockedRecords.read(keys)).catch(() => []);
      for (const record of records) steps.push({ ...record, from });
      await Promise.all(records.map(({ to }) => follow(to)));
    };
    await Promise.all(candidates.map(({ wanted }) => follow(wanted)));
    let posts: Set<string> | undefined;
    for (const candidate of candidates)
      candidate.firstLook ??= posts ??= new Set(steps.map(postOf));
    return steps;
  }

  private describe({ from, to, owner, note, connectionName }: Step): DeadlockStep {
    const { keyPrefix } = this.transport.connection;
    const nameOf = (key: string): string =>
      key.startsWith(keyPrefix) ? key.slice(keyPrefix.length) : key;
    const process = processIn(connectionName);
    return { name: nameOf(from), owner, process, note: note ?? null, waitsFor: nameOf(to) };
  }

  private fail(candidate: DeadlockCandidate | undefined, cycle: Step[]): void {
    const isHeld = [...(candidate?.leases.keys() ?? [])].some(
      (each) => each.watched && each.owner === cycle[0]?.owner,
    );
    if (!candidate || !isHeld) return;
    const { primitive, waiter } = candidate.call;
    const steps = cycle
      .map((step) => this.describe(step))
      .map(({ name, waitsFor }) => `the holder of ${quote(name)} waits for ${quote(waitsFor)}`);
    const message =
      `The wait for ${quote(primitive.name)} was ended to break a deadlock: ${steps.join('; ')}. ` +
      'Release what you hold and try again. Take locks in one order, or as a multi-lock.';
    waiter?.cancel(new LeaseholdError('DEADLOCK', message, primitive.name));
  }
}
