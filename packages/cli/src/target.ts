import { type Location, locationOfSettings, nodesOf } from '@leasehold/core/dist/internal.js';
import { EXIT, Failure, messageOf } from './failure.js';

/** The flags that say where the locks are. */
export interface TargetFlags {
  readonly redis: string;
  readonly sentinel?: string;
  readonly prefix?: string;
}

// Before a URL or a `host:port`. Any other comma may be part of a password.
const SEPARATOR = /,(?=\s*\w+:\/\/)|(?<=:\d+\s*),(?=[^@]*$)/;

function refuse(message: string): never {
  throw new Failure(EXIT.usage, message);
}

function readUrl(url: string): Location {
  try {
    return locationOfSettings(url);
  } catch (error) {
    const message = messageOf(error).replace(/^redis\.(\w+)/, "redis's $1");
    return refuse(message.replace(/^redis/, '--redis or REDIS_URL'));
  }
}

/** As in a client, the flag's prefix follows the URL's. */
function prefixOf({ keyPrefix }: Location, flag = ''): string {
  // Whoever writes this more likely means it once, and would run beside the holder.
  if (keyPrefix !== '' && flag.startsWith(keyPrefix)) {
    refuse(
      "--prefix repeats the URL's keyPrefix, which comes before it anyway. Give it only once, or " +
        'put the whole prefix in the URL.',
    );
  }
  return keyPrefix + flag;
}

function serverOf(servers: Location[], primaryName: string | undefined): Location['server'] {
  const [{ server, access }] = servers as [Location];
  if (primaryName === undefined && servers.length === 1) return server;
  if (servers.some((each) => each.server.kind !== 'address')) {
    refuse('--redis or REDIS_URL must give a host and port for each node or sentinel.');
  }
  const nodes = servers.flatMap((each) => nodesOf(each.server));
  if (primaryName === undefined) return { kind: 'cluster', nodes };
  const name = primaryName.trim() || refuse("--sentinel needs the primary's name.");
  const { REDIS_SENTINEL_USERNAME: username, REDIS_SENTINEL_PASSWORD: password } = process.env;
  return { kind: 'sentinel', name, nodes, access: { username, password, tls: access.tls } };
}

/** Reads the flags. The first URL gives all but the other servers' addresses. */
export function locationOf({ redis, sentinel, prefix }: TargetFlags): Location {
  const servers = redis.split(SEPARATOR).map(readUrl);
  const [first] = servers as [Location];
  for (const setting of ['db', 'keyPrefix'] as const) {
    if (servers.some((each) => each[setting] && each[setting] !== first[setting])) {
      refuse(`--redis or REDIS_URL has a later URL with another ${setting} than the first.`);
    }
  }
  // Each sentinel, and the primary, has a name of its own.
  const tls = first.access.tls && { ...first.access.tls, servername: undefined };
  if (sentinel !== undefined) servers[0] = { ...first, access: { ...first.access, tls } };
  return {
    ...(servers[0] as Location),
    server: serverOf(servers, sentinel),
    keyPrefix: prefixOf(first, prefix),
    // The ready check needs INFO, which an ACL may forbid.
    tuning: { enableReadyCheck: false, ...first.tuning },
  };
}
