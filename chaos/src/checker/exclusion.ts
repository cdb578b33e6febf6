import type { History, HoldRecord } from '../history.js';
import { PERMITS, workerOf } from '../settings.js';
import { describeHold, groupBy, time, type Violation } from './findings.js';
import { lateNotice, type Loss, lossesIn, lossInside } from './losses.js';

function conflict(holds: HoldRecord[]): boolean {
  if (holds.some(({ mode }) => mode === 'exclusive')) return holds.length > 1;
  return holds.filter(({ mode }) => mode === 'permit').length > PERMITS;
}

/** Each grant that made too many valid holders, with those holders. */
function* overlaps(holds: HoldRecord[]): Generator<{ grant: HoldRecord; valid: HoldRecord[] }> {
  for (const ofOneName of groupBy(holds, ({ name }) => name).values()) {
    let valid: HoldRecord[] = [];
    for (const grant of ofOneName.sort((a, b) => a.from - b.from)) {
      valid = [...valid.filter(({ until }) => until > grant.from), grant];
      if (conflict(valid)) yield { grant, valid };
    }
  }
}

/** Workers that are stranded together have one server, and must exclude each other as ever. */
function withoutSplitsAround(holds: HoldRecord[], moment: number, losses: Loss[]): Loss[] {
  const shared = losses.filter(
    ({ stranded }) =>
      stranded &&
      moment < stranded.until &&
      holds.every(({ id }) => stranded.workers.includes(workerOf(id))),
  );
  return losses.filter(
    (loss) => !shared.some(({ kind, from }) => kind === loss.kind && from === loss.from),
  );
}

/** An overlap is Redis's only if it needs a hold that Redis lost, and whose holder heard in time. */
export function checkExclusion(history: History): { violations: Violation[]; byRedis: string[] } {
  const losses = lossesIn(history);
  const violations: Violation[] = [];
  const byRedis: string[] = [];
  for (const { grant, valid } of overlaps(history.holds)) {
    const detail = `${grant.name}: ${valid.map(describeHold).join(' and ')}`;
    const possible = withoutSplitsAround(valid, grant.from, losses);
    const judged = valid.map((hold) => {
      const loss = lossInside(possible, hold, grant.from);
      return { hold, loss, late: loss && lateNotice(hold, loss) };
    });
    const untouched = judged.filter(({ loss }) => !loss).map(({ hold }) => hold);
    const unexcused = judged.filter(({ loss, late }) => !loss || late).map(({ hold }) => hold);
    if (conflict(untouched)) {
      violations.push({ check: 'exclusion', detail });
    } else if (conflict(unexcused)) {
      for (const { late } of judged) if (late) violations.push({ check: 'notice', detail: late });
    } else {
      const causes = judged.flatMap(({ loss }) =>
        loss ? `${loss.kind} at ${time(loss.from)}` : [],
      );
      byRedis.push(`${detail}, after the ${[...new Set(causes)].join(' and the ')}`);
    }
  }
  return { violations, byRedis };
}
