import type { ClockStep, Fault, History, HoldRecord, Span } from '../history.js';
import { workerOf } from '../settings.js';
import { describeHold, time, type Violation } from './findings.js';

// The longest that a direct grant lasts in Redis before its owner asks for more.
const PROVISIONAL_LEASE = 2_000;

/** A moment, somewhere between `from` and `by`, at which Redis may have forgotten some locks. */
export interface Loss {
  readonly kind: Fault['kind'];
  /** Absent, it bore on every name of the deployment. */
  readonly names?: readonly string[];
  readonly from: number;
  readonly by: number;
  /** Set if it befell only these workers, which until then had one server that lost nothing. */
  readonly stranded?: Fault['stranded'];
  /** Set if it only cut this much off each lease. */
  readonly cut?: number;
}

/** All that may have undone writes, in order of time. */
export function rollbacksIn({ faults }: History): Loss[] {
  return faults
    .flatMap(({ kind, from, crash, stranded }): Loss[] => {
      if (!crash || !['restart', 'failover', 'split-brain'].includes(kind)) return [];
      const loss = { kind, from, ...crash };
      return stranded ? [loss, { ...loss, by: stranded.by, stranded }] : [loss];
    })
    .sort((a, b) => a.from - b.from);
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

/** In order of time. With acknowledgement, neither a failover nor a split may lose a hold. */
export function lossesIn(history: History): Loss[] {
  const { acknowledged } = history.settings;
  const jumps = clockStepsIn(history)
    .filter(({ size }) => size > 0)
    .map(({ from, by, size }): Loss => ({ kind: 'clock-step', from, by, cut: size }));
  return rollbacksIn(history)
    .filter(({ kind }) => kind === 'restart' || !acknowledged)
    .concat(jumps)
    .sort((a, b) => a.from - b.from);
}

/** A hold, or with no `id` and no `lease`, anything else that Redis was given at `requestedAt`. */
type Entrusted = Pick<HoldRecord, 'name' | 'requestedAt'> & Partial<HoldRecord>;

function bearsOn({ names, stranded, cut }: Loss, hold: Entrusted, moment: number): boolean {
  const { id, name, requestedAt, lease = 0 } = hold;
  // RedLock has servers of its own.
  if (name === 'red') return false;
  if (cut !== undefined) return moment >= requestedAt + Math.min(lease, PROVISIONAL_LEASE) - cut;
  if (stranded && id !== undefined && !stranded.workers.includes(workerOf(id))) return false;
  return names?.includes(name) ?? true;
}

/** The last loss that fell between the request that won a hold and `moment`. */
export function lossInside(losses: Loss[], hold: Entrusted, moment: number): Loss | undefined {
  const inside = losses.filter(
    (loss) => loss.from <= moment && loss.by >= hold.requestedAt && bearsOn(loss, hold, moment),
  );
  // A split is long, and can begin before a loss and end after it.
  return inside.sort((a, b) => a.by - b.by).at(-1);
}

/** How a holder was kept in the dark about a loss, if it was. A pause is no excuse for either. */
export function lateNotice(hold: HoldRecord, loss: Loss): string | undefined {
  const lost = `${hold.name}: ${describeHold(hold)} was lost in the ${loss.kind} at ${time(loss.from)}`;
  if (hold.renewedAt !== undefined && hold.renewedAt > loss.by) {
    return `${lost}, but stayed valid after Redis answered its renewal of ${time(hold.renewedAt)}`;
  }
  return hold.until > loss.by + hold.lease ? `${lost}, but outlived its lease` : undefined;
}

/** A restart or the end of a lease takes a hold, whether or not anyone else then gets the lock. */
export function* checkNotice(history: History): Generator<Violation> {
  const restarts = lossesIn(history).filter(({ kind }) => kind === 'restart');
  for (const hold of history.holds) {
    const restart = restarts.find(
      ({ from, names }) => from > hold.from && from < hold.until && names?.includes(hold.name),
    );
    const detail = restart && lateNotice(hold, restart);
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
