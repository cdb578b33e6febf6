import { clientClosed, type LeaseholdError } from '../api/errors.js';
import { checkText } from '../api/options/checks.js';
import { Keys } from '../redis/protocol/keys.js';
import { notThroughProxy, unavailable } from '../redis/transport/failures.js';
import type { Server } from '../redis/transport/transport.js';
import { Directory } from './directory.js';
import { inspectLock } from './inspect.js';
import { type InspectionParts, look } from './script.js';
import type { LockInfo } from './types.js';

const PAGE_SIZE = '1000';

async function* scan(
  parts: InspectionParts,
  node: Server,
  glob: string,
  type: 'hash' | 'string' | 'zset',
) {
  let cursor = '0';
  do {
    if (parts.calls.isClosing) throw clientClosed(glob);
    const command = node('scan', cursor, 'MATCH', glob, 'COUNT', PAGE_SIZE, 'TYPE', type);
    const [next, keys] = (await command) as [string, string[]];
    cursor = next;
    yield keys;
  } while (cursor !== '0');
}

/** SCAN also gives the keys that an ACL keeps from this user, which are `forbidden`. */
async function classify(
  parts: InspectionParts,
  key: string,
): Promise<'lock' | 'other' | 'forbidden'> {
  try {
    const reply = await parts.transport.call(look('isLockHash', key, [key]));
    return reply === 1 ? 'lock' : 'other';
  } catch (error) {
    if (/NOPERM.* keys?\b/.test(String((error as Error).cause))) return 'forbidden';
    throw error;
  }
}

/** Pages of the keys that have a set of permits beside them. */
async function* semaphoreKeysOn(parts: InspectionParts, node: Server, glob: string) {
  // A set's key wraps the name in braces, unless that has one of its own.
  const spellings = [
    { match: `{${glob}}:timeout`, name: /^\{([^{]+)\}:timeout$/ },
    { match: `${glob}:timeout`, name: /^(?!\{[^{]+\}:timeout$)(.*\{.*):timeout$/s },
  ];
  for (const { match, name } of spellings) {
    for await (const sets of scan(parts, node, match, 'zset')) {
      const keys = sets.flatMap((set) => name.exec(set)?.[1] ?? []);
      const classes = await Promise.all(keys.map((key) => classify(parts, key)));
      yield keys.filter((_, index) => classes[index] !== 'forbidden');
    }
  }
}

/** Pages of the keys on one node that were locks a moment ago. */
async function* lockKeysOn(parts: InspectionParts, node: Server, glob: string) {
  for await (const keys of scan(parts, node, glob, 'hash')) {
    const classes = await Promise.all(keys.map((key) => classify(parts, key)));
    yield keys.filter((_, index) => classes[index] === 'lock');
  }

  yield* semaphoreKeysOn(parts, node, glob);

  // A token lock is a plain string. Only its `taker` key tells it from the application's strings,
  // which may be millions, so find those keys first.
  const takers = new Set<string>();
  for await (const keys of scan(parts, node, `leasehold_taker[:=]*${glob}*`, 'string'))
    for (const key of keys) takers.add(key);
  if (takers.size === 0) return;
  for await (const keys of scan(parts, node, glob, 'string')) {
    const taken = keys.filter((key) =>
      takers.has(new Keys('', key, parts.names.server).own('taker').toString()),
    );
    const classes = await Promise.all(taken.map((key) => classify(parts, key)));
    yield taken.filter((_, index) => classes[index] !== 'forbidden');
  }
}

/** A key may have turned into other data since the scan, or may not be a valid lock name. */
function skipIfNoLock(error: LeaseholdError): undefined {
  if (error.code !== 'KEY_CONFLICT' && error.code !== 'INVALID_ARGUMENT') throw error;
}

export async function* listLocks(parts: InspectionParts, pattern = '*'): AsyncIterable<LockInfo> {
  const { transport } = parts;
  const { connection } = transport;
  const { keyPrefix } = connection;
  const glob = keyPrefix.replace(/[\\*?[\]]/g, '\\$&') + checkText(pattern, 'pattern');
  if (parts.calls.isClosing) throw clientClosed(pattern);
  // Send one request first, to connect. A cluster's nodes are not known until then.
  await classify(parts, keyPrefix + pattern);
  const { endpoint, address } = connection;
  if (endpoint.kind === 'proxy')
    throw notThroughProxy(address, pattern, 'the SCAN that list() needs');
  if (!connection.takesServerCommands)
    throw unavailable(address, undefined, 'it has not said whether it is a proxy');
  const { db } = connection.driver;
  await transport.refreshServers();

  // SCAN may give a key twice.
  const seen = new Set<string>();
  for (const node of transport.servers('primaries')) {
    // Scripts select their db themselves. SCAN reads db 0 if the connection's SELECT was refused.
    if (db !== 0) await node('select', String(db));
    for await (const keys of lockKeysOn(parts, node, glob)) {
      const directory = new Directory(transport);
      const locks = keys
        .filter((key) => !seen.has(key) && seen.add(key))
        .map((key) => inspectLock(parts, key.slice(keyPrefix.length), directory));
      for (const lock of await Promise.all(locks.map((each) => each.catch(skipIfNoLock))))
        if (lock?.isLocked) yield lock;
    }
  }
}
