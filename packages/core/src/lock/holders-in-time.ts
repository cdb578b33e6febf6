import type { AcquirableLock } from '../lease/acquirable.js';
import type { Terms } from '../line/terms.js';

const LONGEST_LOOK_UP = 250;
const TIMEOUT_SHARE = 0.9;

/** Who is in the way of a wait that has timed out. The call's deadline comes before a fuller message. */
export async function holdersInTime(
  lock: Pick<AcquirableLock, 'holds' | 'responseTimeout' | 'describeHolders'>,
  { deadline, signal }: Terms,
): Promise<string> {
  const { calls, clock } = lock.holds;
  const left = deadline + lock.responseTimeout * TIMEOUT_SHARE - clock.now();
  if (left <= 0) return '';
  return (await calls.race(lock.describeHolders(), Math.min(left, LONGEST_LOOK_UP), signal)) ?? '';
}
