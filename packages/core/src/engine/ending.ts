import type { Loss } from '@leasehold/watchdog';
import { type LeaseholdError, lockLost } from '../errors.js';

/** Why a hold ended before its release. */
export type Ending = Loss | { reason: 'closed'; cause: LeaseholdError };

export function explain(name: string, ending: Ending): LeaseholdError {
  if (ending.reason === 'closed') return lockLost(name, 'the client was closed', ending.cause);
  if (ending.reason === 'gone') {
    return lockLost(
      name,
      'Redis no longer has it (deleted, evicted, or lost in a restart or failover)',
    );
  }
  const lateBy = Math.round(ending.lateBy);
  let why = ending.cause ? 'its lease ran out while renewals failed' : 'its lease ran out';
  if (lateBy > 5) why += `, and the timer ran ${lateBy} ms late (a blocked event loop or a pause)`;
  return lockLost(name, why, ending.cause);
}
