import type { ClockStep, Fault, History, HoldRecord, Span } from '../history.js';
import { clientOf, workerOf } from '../settings.js';
import { describeHold, processOf, time, type Violation } from './findings.js';
import { type Entrusted, PromotedReplica } from './replication.js';

/** A moment, somewhere between `from` and `by`, at which Redis may have forgotten some locks. */
export interface Loss {
  readonly kind: Fault['kind'];
  /** Absent, it bore on every name of the deployment. */
  readonly names?: readonly string[];
  readonly from: number;
  readonly by: number;
  /**
   * Set if the loss hit only these workers, which until then shared one server that lost nothing.
   */
  readonly stranded?: Fault['stranded'];
  /** Set if a step of the clock merely shortened each lease by this much. */
  readonly cut?: number;
  /** Set if the loss was limited to what this promoted replica was not required to have. */
  readonly heir?: PromotedReplica;
}

const ROLLBACKS: readonly Fault['kind'][] = [
  'restart',
  'failover',
  'lagging-failover',
  'split-brain',
];

function rollbacksOf({ kind, crash, stranded }: Fault): Loss[] {
  if (!crash || !ROLLBACKS.includes(kind)) return [];
  const loss = { kind, ...crash };
  return stranded ? [loss, { ...loss, by: stranded.by, stranded }] : [loss];
}

/** All that may have undone writes, in order of time. */
export function rollbacksIn({ faults }: History): Loss[] {
  return faults.flatMap(rollbacksOf).sort((a, b) => a.from - b.from);
}

export function clockStepsIn({ faults }: History): ClockStep[] {
  return faults.flatMap(({ steps = [] }) => steps);
}

/** By how much steps back of Redis's clock may have drawn out a lease or a TTL during `span`. */
export function setBackIn(steps: readonly ClockStep[], span: Span): number {
  return steps
    .filter(({ from, by, size }) => size < 0 && from <= span.until && by >= span.from)
    .reduce((sum, { size }) => sum - size, 0);
}

/** In order of time. If a replica is required, neither a failover nor a split may lose a hold. */
export function lossesIn(history: History): Loss[] {
  const { replicas } = history.settings;
  const jumps = clockStepsIn(history)
    .filter(({ size }) => size > 0)
    .map(({ from, by, size }): Loss => ({ kind: 'clock-step', from, by, cut: size }));
  return history.faults
    .flatMap((fault) => {
      if (fault.kind === 'restart' || replicas === 'off') return rollbacksOf(fault);
      if (replicas === 'one') return [];
      return rollbacksOf(fault).map((loss) => ({
        ...loss,
        heir: new PromotedReplica(history, fault),
      }));
    })
    .concat(jumps)
    .sort((a, b) => a.from - b.from);
}

/** A lease counts from the first copy of its request, so a step of the clock after that can cut it. */
function exposedFrom({ cut }: Loss, { requestedAt, firstAskedAt }: Entrusted): number {
  return cut === undefined ? requestedAt : (firstAskedAt ?? requestedAt);
}

function bearsOn(loss: Loss, hold: Entrusted, moment: number): boolean {
  const { names, stranded, cut, heir } = loss;
  const { id, name, lease = 0 } = hold;
  // RedLock has servers of its own, which these faults do not touch.
  if (name === 'red') return false;
  if (cut !== undefined) return moment >= exposedFrom(loss, hold) + lease - cut;
  if (stranded && id !== undefined && !stranded.workers.includes(workerOf(id))) return false;
  return (names?.includes(name) ?? true) && !heir?.kept(hold, moment);
}

/** The last loss that fell between the request that won a hold and `moment`. */
export function lossInside(losses: Loss[], hold: Entrusted, moment: number): Loss | undefined {
  const inside = losses.filter(
    (loss) =>
      loss.from <= moment && loss.by >= exposedFrom(loss, hold) && bearsOn(loss, hold, moment),
  );
  // A split is long, and can begin before a loss and end after it.
  return inside.sort((a, b) => a.by - b.by).at(-1);
}

/** Says how a holder failed to hear of a loss in time, if it did. A pause is no excuse. */
export function lateNotice(hold: HoldRecord, loss: Loss): string | undefined {
  const lost = `${hold.name}: ${describeHold(hold)} was lost in the ${loss.kind} at ${time(loss.from)}`;
  if (hold.renewedAt !== undefined && hold.renewedAt > loss.by) {
    return `${lost}, but stayed valid after Redis answered its renewal of ${time(hold.renewedAt)}`;
  }
  return hold.until > loss.by + hold.lease ? `${lost}, but outlived its lease` : undefined;
}

/** After a reconnect, a client must check its holds before it asks that server for any more. */
function uncheckedAfter(
  restart: Loss,
  hold: HoldRecord,
  { holds, settings }: History,
): string | undefined {
  // The client keeps no record of a token lock's hold, so it cannot check one.
  if (hold.name === 'token') return undefined;
  const next = holds.find(
    (other) =>
      other.requestedAt > restart.by &&
      other.from < hold.until &&
      processOf(other) === processOf(hold) &&
      (settings.topology === 'cluster' || settings.topology === 'sharded'
        ? other.name === hold.name
        : clientOf(other.name) === clientOf(hold.name)),
  );
  return (
    next &&
    `${hold.name}: ${describeHold(hold)} was lost in the restart at ${time(restart.from)}, but stayed valid after its client was granted ${next.id}`
  );
}

/** A restart or the end of a lease takes a hold, whether or not anyone else then gets the lock. */
export function* checkNotice(history: History): Generator<Violation> {
  const restarts = lossesIn(history).filter(({ kind }) => kind === 'restart');
  for (const hold of history.holds) {
    const restart = restarts.find(
      ({ from, names }) => from > hold.from && from < hold.until && names?.includes(hold.name),
    );
    const detail = restart && (lateNotice(hold, restart) ?? uncheckedAfter(restart, hold, history));
    if (detail) yield { check: 'notice', detail };
    const term = hold.term ?? hold.lease;
    if (hold.until > hold.confirmedAt + term) {
      const overdue = `${hold.name}: ${describeHold(hold)} outlived its lease of ${term} ms`;
      yield { check: 'notice', detail: `${overdue} from ${time(hold.confirmedAt)}` };
    }
    if (hold.signalled === false) {
      const silent = `${hold.name}: ${describeHold(hold)} ended, but its signal did not abort`;
      yield { check: 'notice', detail: silent };
    }
  }
}
