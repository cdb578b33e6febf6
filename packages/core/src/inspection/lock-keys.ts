import { clientClosed } from '../api/errors.js';
import { Keys } from '../redis/protocol/keys.js';
import { notThroughProxy, unavailable } from '../redis/transport/failures.js';
import type { Server } from '../redis/transport/transport.js';
import { type InspectionParts, isKeyForbidden, look } from './script.js';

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
    if (isKeyForbidden(error as Error)) return 'forbidden';
    throw error;
  }
}

async function keysThatAre(
  parts: InspectionParts,
  keys: string[],
  ...wanted: string[]
): Promise<string[]> {
  const classes = await Promise.all(keys.map((key) => classify(parts, key)));
  return keys.filter((_, index) => wanted.includes(classes[index] as string));
}

/** The key whose `taker` this is. The name may have been wrapped in braces, or given a tag. */
function takenBy(taker: string, { names }: InspectionParts): string[] {
  const tagged = taker.slice('leasehold_taker:'.length);
  return [tagged, tagged.slice(1, -1), tagged.replace(/^\{\d+\}/, '')]
    .filter((key) => new Keys('', key, names.server).own('taker').toString() === taker)
    .slice(0, 1);
}

async function* lockKeysOn(parts: InspectionParts, node: Server, glob: string) {
  for await (const keys of scan(parts, node, glob, 'hash')) yield keysThatAre(parts, keys, 'lock');

  // The key of a semaphore's permits wraps the name in braces, unless that has one of its own.
  const spellings = [
    { match: `{${glob}}:timeout`, name: /^\{([^{]+)\}:timeout$/ },
    { match: `${glob}:timeout`, name: /^(?!\{[^{]+\}:timeout$)(.*\{.*):timeout$/s },
  ];
  for (const { match, name } of spellings) {
    for await (const sets of scan(parts, node, match, 'zset')) {
      const keys = sets.flatMap((set) => name.exec(set)?.[1] ?? []);
      yield keysThatAre(parts, keys, 'lock', 'other');
    }
  }

  // A token lock is a plain string. Only its `taker` key tells it from the application's strings,
  // which may be millions. Each spelling of that key has its own pattern, so that `glob` fits exactly.
  const takers = [`leasehold_taker:{${glob}}`, `leasehold_taker=${glob}`];
  if (parts.names.server.checksSlots) takers.push(`leasehold_taker:{[0-9]*}${glob}`);
  for (const match of takers) {
    for await (const page of scan(parts, node, match, 'string')) {
      yield keysThatAre(
        parts,
        page.flatMap((taker) => takenBy(taker, parts)),
        'lock',
        'other',
      );
    }
  }
}

/** Pages of the keys, on every primary, that may have been locks a moment ago. A key may come twice. */
export async function* lockKeys(parts: InspectionParts, pattern: string): AsyncGenerator<string[]> {
  const { transport } = parts;
  const { connection } = transport;
  const { keyPrefix } = connection;
  const glob = keyPrefix.replace(/[\\*?[\]]/g, '\\$&') + pattern;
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

  for (const node of transport.servers('primaries')) {
    // Scripts select their db themselves. SCAN reads db 0 if the connection's SELECT was refused.
    if (db !== 0) await node('select', String(db));
    yield* lockKeysOn(parts, node, glob);
  }
}
