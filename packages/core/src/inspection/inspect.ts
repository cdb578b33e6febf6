import { clientClosed } from '../api/errors.js';
import type { Keys, KeyText } from '../redis/protocol/keys.js';
import type { Server, Transport } from '../redis/transport/transport.js';
import { Directory, processIn } from './directory.js';
import { readLockState } from './lock-state.js';
import type { InspectionParts } from './script.js';
import type { LockInfo, WaitingProcess } from './types.js';
import { waiterRecords } from './wait-records.js';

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

async function waitingProcesses(transport: Transport, keys: Keys): Promise<WaitingProcess[]> {
  const notices = await transport.call(waiterRecords.read(keys)).catch(() => []);
  return notices
    .filter(({ count }) => count > 0)
    .map(({ connectionName, count, age, postedAt }) => ({
      clientId: connectionName.split(':')[1] as string,
      process: processIn(connectionName),
      count,
      since: postedAt - age,
    }))
    .sort((a, b) => a.since - b.since);
}

/** Locks that are inspected together share a `directory`. */
export async function inspectLock(
  { names, transport, calls }: InspectionParts,
  name: string,
  directory = new Directory(transport),
): Promise<LockInfo> {
  const keys = names.keysOf(name);
  if (calls.isClosing) throw clientClosed(name);
  const { queued, ...state } = await readLockState(transport, directory, name, keys);
  const [subscribers, processes] = await Promise.all([
    state.kind === 'semaphore'
      ? countSubscribers(transport, [keys.semaphoreChannel])
      : countLockSubscribers(transport, keys),
    waitingProcesses(transport, keys),
  ]);
  return { ...state, waiters: { subscribers, queued, processes } };
}
