import { clientClosed } from '../api/errors.js';
import type { Keys, KeyText } from '../redis/protocol/keys.js';
import { numberAt, type Reply } from '../redis/protocol/operation.js';
import type { Server, Transport } from '../redis/transport/transport.js';
import { Directory, processIn } from './directory.js';
import { idsIn, lookUpOwner } from './owners.js';
import { heldPermits } from './permits.js';
import { type InspectionParts, look } from './script.js';
import type { LockInfo, LockOwner, LockParty, WaitingProcess } from './types.js';
import { waiterRecords } from './wait-records.js';

const HEADER_LENGTH = 6;
const LAST_PAGE = '0';

function storedLock(reply: Reply) {
  const items = (reply as readonly string[]).slice(HEADER_LENGTH);
  const pairs = items.splice(0, numberAt(reply, 3));
  const queue = items.splice(0, numberAt(reply, 4));
  return {
    ttl: numberAt(reply, 0),
    token: numberAt(reply, 1),
    cursor: (reply as readonly string[])[2] as string,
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
  { pairs, cursor }: { pairs: string[]; cursor: string },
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

async function countOn(server: Server, subcommand: string, channels: string[]): Promise<number> {
  try {
    const reply = (await server('pubsub', subcommand, ...channels)) as unknown[];
    return channels.reduce((sum, _, index) => sum + Number(reply[index * 2 + 1]), 0);
  } catch (error) {
    // Redis 6.2 has no sharded channels.
    if (/unknown subcommand/i.test(String(error))) return 0;
    throw error;
  }
}

/** Classic and sharded subscribers, or `null` if a node will not say. Each knows only its own. */
async function countSubscribers(transport: Transport, names: KeyText[]): Promise<number | null> {
  const channels = names.map(String);
  const counts = transport
    .servers('nodes')
    .flatMap((server) => ['NUMSUB', 'SHARDNUMSUB'].map((kind) => countOn(server, kind, channels)));
  const each = await Promise.all(counts).catch(() => []);
  return each.length === 0 ? null : each.reduce((sum, count) => sum + count);
}

/** Those in a read-write lock's line subscribe to both channels, and count once. */
async function countLockSubscribers(transport: Transport, keys: Keys): Promise<number | null> {
  const [all, twice] = await Promise.all([
    countSubscribers(transport, [keys.lockChannel, keys.readWriteChannel]),
    countSubscribers(transport, [keys.line('read-write')]),
  ]);
  return all === null ? null : Math.max(all - (twice ?? 0), 0);
}

async function partyOf(field: string, directory: Directory): Promise<LockParty> {
  const ids = idsIn(field);
  return { ...ids, process: await directory.find(ids.clientId) };
}

async function waitingProcesses(transport: Transport, keys: Keys): Promise<WaitingProcess[]> {
  const notices = await transport.call(waiterRecords.read(keys)).catch(() => []);
  return notices
    .map(({ connectionName, count, age, postedAt }) => ({
      clientId: connectionName.split(':')[1] as string,
      process: processIn(connectionName),
      count,
      since: postedAt - age,
    }))
    .sort((a, b) => a.since - b.since);
}

function kindOf(mode: string | undefined, isLocked: boolean, queue: string[], writers: string[]) {
  if (mode !== undefined) return mode === 'token' ? 'token' : 'read-write';
  if (queue.length > 0) return 'fair';
  if (isLocked) return 'lock';
  return writers.length > 0 ? 'read-write' : null;
}

/** Locks that are inspected together share a `directory`. */
export async function inspectLock(
  { names, transport, calls }: InspectionParts,
  name: string,
  directory = new Directory(transport),
): Promise<LockInfo> {
  const keys = names.keysOf(name);
  if (calls.isClosing) throw clientClosed(name);
  const lines = [keys.line('lock'), keys.line('read-write')];
  const all = [keys.main, keys.own('taker'), keys.fencingToken, ...lines];
  const operation = look('inspect', name, all, keys.readerPrefix);
  const stored = await transport.call(operation.giving(storedLock));
  const { ttl, token, queue, writers } = stored;
  const fields = await allFields(transport, name, keys, stored);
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
  const permits = kind === null ? await heldPermits(transport, name, keys) : undefined;
  const [owners, queued, subscribers, processes] = await Promise.all([
    Promise.all([...fields].map(ownerOf)),
    Promise.all([...queue, ...writers].map((ticket) => partyOf(ticket, directory))),
    permits
      ? countSubscribers(transport, [keys.semaphoreChannel])
      : countLockSubscribers(transport, keys),
    waitingProcesses(transport, keys),
  ]);
  return {
    name,
    kind: permits ? 'semaphore' : kind,
    isLocked: isLocked || permits !== undefined,
    ttl: isLocked ? ttl : (permits?.ttl ?? -2),
    fencingToken: token || null,
    owners: permits?.owners ?? owners,
    waiters: { subscribers, queued, processes },
  };
}
