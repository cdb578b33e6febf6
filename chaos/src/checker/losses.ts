import type { History, HoldRecord } from '../history.js';
import { describeHold, time, type Violation } from './findings.js';

/** A moment, somewhere between `from` and `by`, at which Redis may have forgotten some locks. */
export interface Loss {
  readonly kind: string;
  readonly names: readonly string[];
  readonly from: number;
  readonly by: number;
}

/** In order of time. With acknowledgement, a failover must lose nothing. */
export function lossesIn({ faults, settings }: History): Loss[] {
  return faults
    .filter(({ kind }) => kind === 'restart' || (kind === 'failover' && !settings.acknowledged))
    .flatMap(({ kind, from, crash }) => (crash ? [{ kind, from, ...crash }] : []))
    .sort((a, b) => a.from - b.from);
}

/** The last loss that fell between the request that won a hold and `moment`. */
export function lossInside(
  losses: Loss[],
  hold: Pick<HoldRecord, 'name' | 'requestedAt'>,
  moment: number,
): Loss | undefined {
  return losses.findLast(
    ({ from, by, names }) => from <= moment && by >= hold.requestedAt && names.includes(hold.name),
  );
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
    const restart = restarts.find(({ from }) => from > hold.from && from < hold.until);
    const detail = restart && lateNotice(hold, restart);
    if (detail) yield { check: 'notice', detail };
    if (hold.until > hold.confirmedAt + hold.lease) {
      const overdue = `${hold.name}: ${describeHold(hold)} outlived its lease of ${hold.lease} ms`;
      yield { check: 'notice', detail: `${overdue} from ${time(hold.confirmedAt)}` };
    }
    if (hold.signalled === false) {
      const silent = `${hold.name}: ${describeHold(hold)} ended, but its signal did not abort`;
      yield { check: 'notice', detail: silent };
    }
  }
}
