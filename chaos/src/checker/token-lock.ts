import type { History, HoldRecord, TokenAnswer } from '../history.js';
import { describeHold, time, type Violation } from './findings.js';
import { type Loss, lossesIn, lossInside } from './losses.js';

function flawOf(
  answer: TokenAnswer,
  hold: HoldRecord,
  holds: HoldRecord[],
  losses: Loss[],
): string | undefined {
  const { said, wasValid, from, until } = answer;
  if (!said)
    return wasValid && !lossInside(losses, hold, until) ? 'its lease was running' : undefined;
  const restart = losses.find(
    (loss) => loss.kind === 'restart' && loss.from > hold.from && loss.by < from,
  );
  if (restart) return `Redis had restarted empty at ${time(restart.from)}`;
  // Only a rollback can give the lock back to it, which a step of the clock is not.
  const rollbacks = losses.filter(({ cut }) => cut === undefined);
  const { name, requestedAt } = hold;
  if (lossInside(rollbacks, { name, requestedAt }, until)) return undefined;
  const next = holds.find((other) => other.requestedAt > hold.from && other.from < from);
  return next && `${describeHold(next)} had taken the lock since`;
}

export function* checkTokenLock(history: History): Generator<Violation> {
  const losses = lossesIn(history);
  const holds = history.holds.filter(({ name }) => name === 'token');
  const byOwner = new Map(holds.map((hold) => [hold.owner, hold]));
  for (const answer of history.answers) {
    if (answer.kind !== 'extend' && answer.kind !== 'unlock') continue;
    const hold = byOwner.get(answer.owner);
    // After a long wait, a task extends its lease before its hold is on record.
    const flaw = hold && answer.from >= hold.from && flawOf(answer, hold, holds, losses);
    if (!flaw) continue;
    const what = `the ${answer.kind} of ${describeHold(hold)} at ${time(answer.from)}`;
    yield { check: 'tokenLock', detail: `token: ${what} gave ${answer.said}, though ${flaw}` };
  }
}
