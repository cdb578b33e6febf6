import type { LeaseholdError } from '../api/errors.js';
import { recordIdOf } from '../lease/records/record-ids.js';
import type { Keys } from '../redis/protocol/keys.js';
import type { Transport } from '../redis/transport/transport.js';
import { groupBy } from '../util/groups.js';
import type { Directory } from './directory.js';
import { lookUpOwner } from './owners.js';
import { look } from './script.js';
import type { LockOwner } from './types.js';

interface HeldPermits {
  readonly ttl: number;
  readonly owners: readonly LockOwner[];
}

const PERMIT = {
  clientId: '',
  mode: 'permit',
  holdCount: 1,
  released: false,
  handedOff: false,
} as const;
const NOT_ON_RECORD = { process: null, since: null, note: null };

/** The permits of an expirable semaphore, if any is held. */
export async function heldPermits(
  transport: Transport,
  directory: Directory,
  name: string,
  keys: Keys,
): Promise<HeldPermits | undefined> {
  const operation = look('permits', name, [keys.main, keys.permitSet]);
  const [ttl, ...ids] = await transport
    .call(operation.giving((reply) => reply as [number, ...string[]]))
    .catch((error: LeaseholdError) => {
      // A user that may only lock has no rights to the set.
      if (!/NOPERM|can't (access|run)/.test(error.message)) throw error;
      return [0] as const;
    });
  if (ids.length === 0) return undefined;
  // The permits of one call share a record.
  const calls = [...groupBy(ids, recordIdOf)].map(async ([recordId, ofCall]) => {
    const record = recordId
      ? await lookUpOwner(transport, directory, keys, recordId)
      : NOT_ON_RECORD;
    const { process, since, note } = record;
    return ofCall.map((id) => ({ id, ...PERMIT, process, since, note }));
  });
  return { ttl: Number(ttl), owners: (await Promise.all(calls)).flat() };
}
