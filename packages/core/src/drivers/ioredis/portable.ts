// A client's way to its Redis, as data that can be sent to another thread.
import {
  Cluster,
  type ClusterNode,
  type ClusterOptions,
  type Redis,
  type RedisOptions,
} from 'ioredis';
import { dbOf } from './clients.js';

export interface Portable {
  readonly options: RedisOptions;
  /** For a cluster. The options are then each node's. */
  readonly cluster?: { nodes: ClusterNode[]; options: ClusterOptions };
}

// What decides where a connection leads and as whom. The rest is behaviour, and often functions.
const WHERE = `Connector enableTLSForSentinelMode family host name natMap password path port role
  sentinelPassword sentinelTLS sentinelUsername sentinels tls updateSentinels username`.split(
  /\s+/,
);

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

/** `known` has a cluster's nodes, of which the one in the client's options may be gone. */
export function portableOf(redis: Redis | Cluster, known: string[]): Portable {
  const { options } = redis as Redis;
  if (!redis.isCluster && known.length === 0) {
    return { options: { ...whereIn(options), db: dbOf(redis as Redis) } };
  }
  const { startupNodes = [`${options.host}:${options.port}`] } = redis as {
    startupNodes?: string[];
  };
  const ofNodes = redis.isCluster ? ((redis as Cluster).options.redisOptions ?? {}) : options;
  return {
    options: whereIn(ofNodes, ['family', 'password', 'tls', 'username']),
    cluster: { nodes: [...startupNodes, ...known], options: whereIn(options, ['natMap']) },
  };
}

export function sourceFrom({ options, cluster }: Portable) {
  if (cluster === undefined) return { options };
  const client = new Cluster(cluster.nodes, {
    ...cluster.options,
    redisOptions: options,
    lazyConnect: true,
    // TLS needs the host's name.
    dnsLookup: (host, done) => done(null, host),
  });
  return { client: client.on('error', () => undefined) };
}
