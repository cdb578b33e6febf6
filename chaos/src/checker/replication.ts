import type { Fault, History, HoldRecord } from '../history.js';
import { clientOf } from '../settings.js';
import { describeHold, processOf, time, type Violation } from './findings.js';

// A primary that has lost its last replica grants nothing for about this long.
const MOURNING = 1_900;
// A client may go on for this long without noticing that a replica has come.
const NOTICING = 3_000;

const ENDS_WITH_A_NEW_REPLICA: readonly Fault['kind'][] = [
  'restart',
  'failover',
  'lagging-failover',
  'switchover',
  'split-brain',
];

/** A hold, or with no `id` and no `lease`, anything else that Redis was given at `requestedAt`. */
export type Entrusted = Pick<HoldRecord, 'name' | 'requestedAt'> & Partial<HoldRecord>;

/** Whether a primary had an online replica, for long enough to be known, until a hold began. */
export function hadReplicaThroughout({ settings, faults }: History, hold: HoldRecord): boolean {
  return (
    (settings.topology === 'sentinel' || settings.topology === 'cluster') &&
    !faults.some(
      ({ kind, from, until }) =>
        ENDS_WITH_A_NEW_REPLICA.includes(kind) &&
        from <= hold.from &&
        until + NOTICING > hold.requestedAt,
    )
  );
}

/**
 * What the replica that a fault promoted must have had under `replicas: 'auto'`. It had every write
 * that was answered before the fault began, and every grant that had to wait for it.
 */
export class PromotedReplica {
  /** From when every client must have known of it, if it looked. */
  private readonly noticedAt: number;

  constructor(
    private readonly history: History,
    private readonly fault: Fault,
  ) {
    const { from } = fault;
    const arrivals = history.faults
      .filter(({ kind, until }) => ENDS_WITH_A_NEW_REPLICA.includes(kind) && until <= from)
      .map(({ until }) => until);
    this.noticedAt = Math.max(...arrivals) + NOTICING;
  }

  /** Whether it had this, and would have kept it until `moment`. */
  kept(entrusted: Entrusted, moment: number): boolean {
    if (entrusted.id === undefined) {
      // Nobody knows who wrote it, so only a replica that stayed online is sure to have it.
      const writtenAt = Math.max(entrusted.requestedAt, this.fault.from);
      return this.fault.kind === 'lagging-failover' && writtenAt >= this.noticedAt;
    }
    const hold = entrusted as HoldRecord;
    const relay = this.relayUpTo(hold);
    const grant = relay[0] as HoldRecord;
    if (grant.from >= this.fault.from && !this.hadToWait(grant)) return false;
    // Renewals and swaps do not wait, so its copy of the lease may be as old as the last it had.
    const replicated = relay
      .flatMap(({ requestedAt, from, confirmations = [] }) => [
        { from: requestedAt, until: from },
        ...confirmations,
      ])
      .filter(({ until }) => until < this.fault.from);
    const since = Math.max(grant.requestedAt, ...replicated.map(({ from }) => from));
    return moment < since + hold.lease - this.jumpsIn(since, moment);
  }

  hadToWait(grant: HoldRecord): boolean {
    const { kind, from, crash } = this.fault;
    if (grant.requestedAt < this.noticedAt) return false;
    if (kind === 'lagging-failover') return true;
    // The replica was gone, and only a client that had seen it can miss it.
    const hadSeen = this.history.holds.some(
      (other) =>
        other.way !== 'relayed' &&
        other.requestedAt >= this.noticedAt &&
        other.from < from &&
        processOf(other) === processOf(grant) &&
        clientOf(other.name) === clientOf(grant.name) &&
        crash?.names.includes(other.name),
    );
    return hadSeen && grant.from < from + MOURNING;
  }

  /** The holds that passed the lock on to this one without a grant of their own, from the first. */
  private relayUpTo(hold: HoldRecord): HoldRecord[] {
    if (hold.way !== 'relayed') return [hold];
    const earlier = this.history.holds
      .filter(({ name, from }) => name === hold.name && from <= hold.from)
      .filter((other) => processOf(other) === processOf(hold))
      .sort((a, b) => a.from - b.from);
    return earlier.slice(
      Math.max(
        earlier.findLastIndex(({ way }) => way !== 'relayed'),
        0,
      ),
    );
  }

  private jumpsIn(since: number, moment: number): number {
    return this.history.faults
      .flatMap(({ steps = [] }) => steps)
      .filter(({ from, by, size }) => size > 0 && by >= since && from <= moment)
      .reduce((sum, { size }) => sum + size, 0);
  }
}

/** A replica that gets nothing acknowledges nothing, so no grant on its primary may count meanwhile. */
export function* checkAcknowledgements(history: History): Generator<Violation> {
  const { replicas } = history.settings;
  for (const fault of replicas === 'off' ? [] : history.faults) {
    const { behindFrom, crash } = fault;
    if (behindFrom === undefined || crash === undefined) continue;
    const replica = new PromotedReplica(history, fault);
    for (const hold of history.holds) {
      if (hold.way === 'relayed' || !crash.names.includes(hold.name)) continue;
      if (hold.requestedAt < behindFrom || hold.from > crash.from) continue;
      if (replicas === 'auto' && !replica.hadToWait(hold)) continue;
      const detail = `${hold.name}: ${describeHold(hold)} began, though the replica got nothing from ${time(behindFrom)} on`;
      yield { check: 'replicas', detail };
    }
  }
}
