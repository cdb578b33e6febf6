import { type Location, locationOfSettings, nodesOf } from '@leasehold/core/dist/internal.js';
import { EXIT, Failure, messageOf } from './failure.js';

/** The flags that say where the locks are. */
export interface TargetFlags {
  readonly redis: string;
  readonly sentinel?: string;
  readonly prefix?: string;
}

// Split at a comma only before a URL or after a port. Any other comma may be part of a password.
const SEPARATOR = /,(?=\s*\w+:\/\/)|(?<=:\d+\s*),(?=[^@]*$)/;

function refuse(message: string): never {
  throw new Failure(EXIT.usage, message);
}

function read(settings: string | object): Location {
  try {
    return locationOfSettings(settings);
  } catch (error) {
    const message = messageOf(error).replace(/^redis\.(\w+)/, "redis's $1");
    return refuse(message.replace(/^redis/, '--redis or REDIS_URL'));
  }
}

/** As in a client, the flag's prefix follows the URL's. */
function prefixOf({ keyPrefix }: Location, flag = ''): string {
  // The user most likely meant the prefix once. Doubling it would take another lock than the
  // holder's.
  if (keyPrefix !== '' && flag.startsWith(keyPrefix)) {
    refuse(
      "--prefix repeats the URL's keyPrefix, which comes before it anyway. Give it only once, or " +
        'put the whole prefix in the URL.',
    );
  }
  return keyPrefix + flag;
}

/**
 * The URLs' addresses are the sentinels. The first URL's login and db are for the primary, and its
 * TLS settings are for both.
 */
function behindSentinels(url: string, servers: Location[], name: string): Location {
  if (name.trim() === '') refuse("--sentinel needs the primary's name.");
  const { tls } = (servers[0] as Location).access;
  return read({
    url,
    name,
    sentinels: nodesIn(servers),
    sentinelUsername: process.env.REDIS_SENTINEL_USERNAME,
    sentinelPassword: process.env.REDIS_SENTINEL_PASSWORD,
    // Each sentinel has a name of its own.
    sentinelTLS: tls && { ...tls, servername: undefined },
    enableTLSForSentinelMode: tls !== undefined,
  });
}

function nodesIn(servers: Location[]): ReturnType<typeof nodesOf> {
  if (servers.some((each) => each.server.kind !== 'address')) {
    refuse('--redis or REDIS_URL must give a host and port for each node or sentinel.');
  }
  return servers.flatMap((each) => nodesOf(each.server));
}

/** Reads the flags. The first URL gives all but the other servers' addresses. */
export function locationOf({ redis, sentinel, prefix }: TargetFlags): Location {
  const urls = redis.split(SEPARATOR);
  const servers = urls.map(read);
  const [first] = servers as [Location];
  for (const setting of ['db', 'keyPrefix'] as const) {
    if (servers.some((each) => each[setting] && each[setting] !== first[setting])) {
      refuse(`--redis or REDIS_URL has a later URL with another ${setting} than the first.`);
    }
  }
  const found =
    sentinel === undefined ? first : behindSentinels(urls[0] as string, servers, sentinel);
  const isCluster = sentinel === undefined && servers.length > 1;
  return {
    ...found,
    server: isCluster ? { kind: 'cluster', nodes: nodesIn(servers) } : found.server,
    keyPrefix: prefixOf(first, prefix),
    // The ready check needs INFO, which an ACL may forbid.
    tuning: { enableReadyCheck: false, ...first.tuning },
  };
}
