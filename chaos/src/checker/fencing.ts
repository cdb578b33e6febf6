import type { History, HoldRecord, Write } from '../history.js';
import { describeHold, groupBy, time, type Violation } from './findings.js';
import { clockStepsIn, type Loss, lossesIn, lossInside, rollbacksIn } from './losses.js';

/** The accepted writes that did not build on the one before, and so wiped it out. */
export function overwrites({ writes }: History): Write[] {
  const values = new Map<string, number>();
  return writes.filter(({ name, value, accepted }) => {
    if (!accepted) return false;
    const previous = values.get(name) ?? 0;
    values.set(name, value);
    return value !== previous + 1;
  });
}

/** Finds the fenced writes that were lost, which no fault excuses. */
export function* checkFencing(history: History): Generator<Violation> {
  for (const { name, hold, token, value, at } of overwrites(history)) {
    if (token === undefined) continue;
    const detail = `${name}: ${hold} wrote ${value} at ${time(at)} over a write that it had not read`;
    yield { check: 'fencing', detail };
  }
}

type Fenced = HoldRecord & { token: number };

/** Whether Redis lost the last token between two grants, while its clock was behind that token. */
function mayFall(history: History, one: Fenced, other: Fenced): boolean {
  const requestedAt = Math.min(one.requestedAt, other.requestedAt);
  const [askedAt, grantedAt] = [
    Math.max(one.requestedAt, other.requestedAt),
    Math.max(one.from, other.from),
  ];
  const rollbacks = lossesIn(history).filter(({ cut }) => cut === undefined);
  return (
    lossInside(rollbacks, { name: one.name, requestedAt }, grantedAt) !== undefined &&
    clockStepsIn(history).some(
      ({ from, by, size }) => size < 0 && from <= grantedAt && askedAt <= by - size,
    )
  );
}

/**
 * A token is drawn at the first grant, and a later request may only set the lease, as a multi-lock's
 * does. Somebody else can have been granted between the two only if Redis lost data or was split.
 */
function drawnAfter(
  losses: Loss[],
  { name, from, requestedAt, firstAskedAt = requestedAt }: Fenced,
): number {
  return lossInside(losses, { name, requestedAt: firstAskedAt }, from) ? firstAskedAt : requestedAt;
}

/** Tokens are unique, and higher than every token that was granted before they were asked for. */
export function* checkTokens(history: History): Generator<Violation> {
  const fenced = history.holds.filter((hold): hold is Fenced => hold.token !== undefined);
  const rollbacks = rollbacksIn(history);
  for (const [name, ofOneName] of groupBy(fenced, (hold) => hold.name)) {
    let previous: Fenced | undefined;
    let firstGranted: Fenced | undefined;
    // From the highest token down, so `firstGranted` is the earliest of those with a higher one.
    for (const hold of ofOneName.sort((a, b) => b.token - a.token)) {
      const outranked = firstGranted && firstGranted.from < drawnAfter(rollbacks, hold);
      const rival = outranked ? firstGranted : previous?.token === hold.token && previous;
      if (rival && !mayFall(history, hold, rival)) {
        const detail =
          `${name}: ${describeHold(hold)} got ${hold.token}, ` +
          `though ${describeHold(rival)} had ${rival.token}`;
        yield { check: 'tokens', detail };
      }
      previous = hold;
      if (!firstGranted || hold.from < firstGranted.from) firstGranted = hold;
    }
  }
}
