import type { LeaseholdError } from '../api/errors.js';
import type { Keys } from '../redis/protocol/keys.js';
import { numberAt, type Reply } from '../redis/protocol/operation.js';
import type { Transport } from '../redis/transport/transport.js';
import { look } from './script.js';
import type { LockOwner } from './types.js';

interface HeldPermits {
  readonly ttl: number;
  readonly owners: readonly LockOwner[];
}

// A permit's id does not say which client has it.
const UNKNOWN_HOLDER = {
  clientId: '',
  process: null,
  mode: 'permit',
  holdCount: 1,
  released: false,
  handedOff: false,
  since: null,
  note: null,
} as const;

function decode(reply: Reply): HeldPermits | undefined {
  const ids = (reply as readonly string[]).slice(1);
  if (ids.length === 0) return undefined;
  return { ttl: numberAt(reply, 0), owners: ids.map((id) => ({ id, ...UNKNOWN_HOLDER })) };
}

/** The permits of a semaphore with a declared size, if any is held. */
export function heldPermits(
  transport: Transport,
  name: string,
  keys: Keys,
): Promise<HeldPermits | undefined> {
  const operation = look('permits', name, [keys.main, keys.permitSet]);
  return transport.call(operation.giving(decode)).catch((error: LeaseholdError) => {
    // A user that may only lock has no rights to the set.
    if (!/NOPERM|can't (access|run)/.test(error.message)) throw error;
    return undefined;
  });
}
