import { isLoss, lockLost } from '../api/errors.js';
import type { ContextHold } from '../context/context-hold.js';
import type { HoldEntry } from '../lease/hold-entry.js';
import { HoldSet } from '../lease/hold-set.js';
import { quorum } from '../lease/quorum.js';
import type { SingleLock } from './single-lock.js';

/** How many levels Redis has for a hold on one lock. If that is none, its holder is told. */
export async function holdCountOf({ levels }: HoldEntry): Promise<number> {
  if (!levels.check()) return 0;
  const { lease, keeper } = levels;
  const lock = lease.primitive as SingleLock;
  const holdCount = await keeper.call(lease, lock.holdCount(lease.owner));
  if (holdCount === 0) keeper.lose(lease, { reason: 'gone' });
  return levels.check() ? holdCount : 0;
}

/** Whether Redis has a hold, or for a group, enough of its members. Rejects if it cannot tell. */
export async function isHeldInRedis(hold: ContextHold): Promise<boolean> {
  if (!(hold instanceof HoldSet)) return (await holdCountOf(hold as HoldEntry)) > 0;
  if (!hold.check()) return false;
  const confirmations = hold.members.map(async (member) => {
    if (!(await isHeldInRedis(member))) throw lockLost(member.name, 'Redis no longer has it');
  });
  try {
    await quorum(confirmations, hold.needed);
  } catch (error) {
    if (isLoss(error)) return false;
    throw error;
  }
  return hold.check();
}
