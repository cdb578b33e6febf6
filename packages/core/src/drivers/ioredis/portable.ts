// A client's way to its Redis, as data that can be sent to another thread.
import tls from 'node:tls';
import {
  Cluster,
  type ClusterNode,
  type ClusterOptions,
  type Redis,
  type RedisOptions,
} from 'ioredis';
import { type Locations, parseNode } from '../nodes.js';
import { dbOf } from './clients.js';
import { absorbLateErrors } from './socket-errors.js';

export interface Portable {
  readonly options: RedisOptions;
  /** The authorities that the sender trusts by default, where a thread can have its own. */
  readonly trusted?: string[] | undefined;
  /** For a cluster. The options are then each node's. */
  readonly cluster?: { nodes: ClusterNode[]; options: ClusterOptions };
}

export interface Password {
  readonly username?: string | undefined;
  readonly password?: string | undefined;
}

/** From Node 22.19. Each thread has its own list. */
const authorities = tls as {
  getCACertificates?(): string[];
  setDefaultCACertificates?(this: void, certificates: string[]): void;
};

// What decides where a connection leads, as whom, and whether it needs INFO to get there. The rest is
// behaviour, and often functions.
const WHERE = `Connector enableReadyCheck enableTLSForSentinelMode family host name natMap password
  path port role sentinelPassword sentinelTLS sentinelUsername sentinels tls updateSentinels
  username`.split(/\s+/);

/** Throws if one of them cannot be cloned. */
export function whereIn(options: object, names = WHERE): RedisOptions {
  const kept = Object.entries(options).filter(
    ([name, value]) => names.includes(name) && (value ?? '') !== '',
  );
  for (const [name, value] of kept) {
    try {
      structuredClone(value);
    } catch {
      // The error would show the function's source.
      throw new Error(`the Redis client's option ${name} cannot be cloned. Give it as plain data.`);
    }
  }
  return Object.fromEntries(kept);
}

/** Adds what a thread has beside a client's options: its latest login, and whom it trusts. */
export function completed(portable: Portable, login: Password | undefined): Portable {
  const options = { ...portable.options, ...whereIn(login ?? {}, ['username', 'password']) };
  const mayDiffer = (options.tls ?? options.sentinelTLS) && authorities.setDefaultCACertificates;
  const trusted = mayDiffer ? authorities.getCACertificates?.() : undefined;
  return { ...portable, options, trusted };
}

export function loginOptionsOf(redis: Redis | Cluster): RedisOptions {
  return redis.isCluster
    ? ((redis as Cluster).options.redisOptions ?? {})
    : (redis as Redis).options;
}

/** `known` has a cluster's nodes, of which the one in the client's options may be gone. */
export function portableOf(
  redis: Redis | Cluster,
  known: string[],
  locations: Locations,
  login?: Password,
): Portable {
  const { options } = redis as Redis;
  if (!redis.isCluster && known.length === 0) {
    // Only the addresses that sentinels give are mapped.
    const where = whereIn(options.sentinels ? options : { ...options, natMap: undefined });
    return completed({ options: { ...where, db: dbOf(redis as Redis) } }, login);
  }
  const { startupNodes = [{ host: options.host, port: options.port }] } = redis as {
    startupNodes?: ClusterNode[];
  };
  const portable = {
    options: whereIn(loginOptionsOf(redis), ['family', 'password', 'tls', 'username']),
    cluster: {
      // As text, ioredis would take an IPv6 address for a malformed URL.
      nodes: [...startupNodes, ...known.map(parseNode)],
      options: whereIn({ natMap: locations.tableFor(options.natMap) }),
    },
  };
  return completed(portable, login);
}

export function sourceFrom({ options, cluster, trusted }: Portable) {
  // With OpenSSL's own store the list is not all that is trusted, so an equal one is left alone.
  if (trusted && trusted.join() !== authorities.getCACertificates?.().join()) {
    authorities.setDefaultCACertificates?.(trusted);
  }
  if (cluster === undefined) return { options };
  const client = new Cluster(cluster.nodes, {
    ...cluster.options,
    // The user may have no right to INFO or CLUSTER INFO. A renewal that comes too soon is retried.
    enableReadyCheck: false,
    redisOptions: { ...options, enableReadyCheck: false },
    lazyConnect: true,
    // TLS needs the host's name.
    dnsLookup: (host, done) => done(null, host),
  });
  return { client: absorbLateErrors(client).on('error', () => undefined) };
}
