import type { LeaseholdError } from '../api/errors.js';
import type { Keys } from '../redis/protocol/keys.js';
import { numberAt, type Reply } from '../redis/protocol/operation.js';
import type { Transport } from '../redis/transport/transport.js';
import type { Directory } from './directory.js';
import { idsIn, lookUpOwner } from './owners.js';
import { heldPermits } from './permits.js';
import { look } from './script.js';
import type { LockInfo, LockOwner, LockParty } from './types.js';

const HEADER_LENGTH = 8;
const LAST_PAGE = '0';

/** All that a lock's own keys say of it. */
export type LockState = Omit<LockInfo, 'waiters'> & { readonly queued: readonly LockParty[] };

function storedLock(reply: Reply) {
  const items = (reply as readonly string[]).slice(HEADER_LENGTH);
  const pairs = items.splice(0, numberAt(reply, 5));
  const queue = items.splice(0, numberAt(reply, 6));
  return {
    ttl: numberAt(reply, 0),
    token: numberAt(reply, 1),
    cursor: (reply as readonly string[])[2] as string,
    keptResult: { ttl: numberAt(reply, 3), bytes: numberAt(reply, 4) },
    pairs,
    queue,
    writers: items,
  };
}

/** A crowd of readers comes in pages. One that comes or goes meanwhile may be among them or not. */
async function allFields(
  transport: Transport,
  name: string,
  keys: Keys,
  pairs: string[],
  cursor: string,
): Promise<Map<string, string>> {
  const fields = new Map<string, string>();
  for (;;) {
    for (let at = 0; at < pairs.length; at += 2)
      fields.set(pairs[at] as string, pairs[at + 1] as string);
    if (cursor === LAST_PAGE) return fields;
    const page = look('moreFields', name, [keys.main], keys.readerPrefix, cursor);
    [cursor, ...pairs] = await transport.call(
      page.giving((reply) => reply as [string, ...string[]]),
    );
  }
}

async function partyOf(field: string, directory: Directory): Promise<LockParty> {
  const ids = idsIn(field);
  return { ...ids, process: await directory.find(ids.clientId) };
}

function kindOf(mode: string | undefined, isLocked: boolean, queue: string[], writers: string[]) {
  if (mode !== undefined) return mode === 'token' ? 'token' : 'read-write';
  if (queue.length > 0) return 'fair';
  if (isLocked) return 'lock';
  return writers.length > 0 ? 'read-write' : null;
}

async function readHash(
  transport: Transport,
  directory: Directory,
  name: string,
  keys: Keys,
  isBrief: boolean,
): Promise<LockState> {
  const lines = [keys.line('lock'), keys.line('read-write')];
  const results = [keys.own('landed'), keys.own('result')];
  const all = [keys.main, keys.own('taker'), keys.fencingToken, ...lines, ...results];
  const operation = look('inspect', name, all, keys.readerPrefix, isBrief ? '100' : '-1').giving(
    storedLock,
  );
  const { ttl, token, cursor, keptResult, pairs, queue, writers } = await transport.call(operation);
  const fields = await allFields(transport, name, keys, pairs, isBrief ? LAST_PAGE : cursor);
  const mode = fields.get('mode');
  fields.delete('mode');

  const isLocked = fields.size > 0;
  const kind = kindOf(mode, isLocked, queue, writers);
  const ownerOf = async ([field, count]: [string, string]): Promise<LockOwner> => {
    const details = await lookUpOwner(transport, directory, keys, field);
    const { id, clientId, process, released, handedOff, since, note } = details;
    const mode = kind !== 'read-write' ? 'exclusive' : field.endsWith(':write') ? 'write' : 'read';
    const holdCount = Number(count);
    return { id, clientId, process, mode, holdCount, released, handedOff, since, note };
  };
  const [owners, queued] = await Promise.all([
    Promise.all([...fields].map(ownerOf)),
    Promise.all([...queue, ...writers].map((ticket) => partyOf(ticket, directory))),
  ]);
  return {
    name,
    kind,
    isLocked,
    ttl: isLocked ? ttl : -2,
    fencingToken: token || null,
    ...(keptResult.ttl > 0 && { keptResult }),
    owners,
    queued,
  };
}

/** Rejects with `KEY_CONFLICT` if the key is other data. With `isBrief`, a crowd of readers or waiters is cut short. */
export async function readLockState(
  transport: Transport,
  directory: Directory,
  name: string,
  keys: Keys,
  isBrief = false,
): Promise<LockState> {
  let conflict: LeaseholdError | undefined;
  const state = await readHash(transport, directory, name, keys, isBrief).catch(
    (error: LeaseholdError) => {
      // Only its permits tell a semaphore's stored size from any other number.
      if (error.code !== 'KEY_CONFLICT') throw error;
      conflict = error;
      return undefined;
    },
  );
  const permits = state?.kind ? undefined : await heldPermits(transport, directory, name, keys);
  if (permits === undefined) return state ?? Promise.reject(conflict);
  const fencingToken = state?.fencingToken ?? null;
  return { name, kind: 'semaphore', isLocked: true, fencingToken, ...permits, queued: [] };
}
