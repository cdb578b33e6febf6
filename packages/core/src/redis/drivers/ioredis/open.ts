// Makes clients of ioredis for a location. Each connects when it is told to.
import type { Cluster, Redis, RedisOptions } from 'ioredis';
import { invalid } from '../../../api/options/checks.js';
import { type Location, nodesOf, tlsFor } from '../location/location.js';
import { reconnectPause } from './clients.js';
import { ioredis } from './library.js';
import { absorbLateErrors } from './socket-errors.js';

function serverOptionsOf({ server, access }: Location): RedisOptions {
  if (server.kind === 'socket') return { path: server.path };
  if (server.kind !== 'sentinel') return { ...nodesOf(server)[0] };
  return {
    name: server.name,
    sentinels: [...server.nodes],
    sentinelUsername: server.access.username,
    sentinelPassword: server.access.password,
    sentinelTLS: server.access.tls,
    enableTLSForSentinelMode: access.tls !== undefined,
  };
}

/** The options that lead to a location, or to the first node of a cluster. */
export function optionsFor(location: Location): RedisOptions {
  const { db, keyPrefix, access, family, addressMap, tuning } = location;
  const natMap = addressMap as RedisOptions['natMap'];
  return { ...tuning, ...serverOptionsOf(location), ...access, db, keyPrefix, family, natMap };
}

export function openRedis(options: RedisOptions): Redis {
  try {
    return absorbLateErrors(new (ioredis().Redis)({ ...options, lazyConnect: true }));
  } catch (error) {
    throw invalid(`redis has options that ioredis refuses: ${(error as Error).message}`);
  }
}

/** Opens a cluster client for a location's nodes, with no key prefix. */
export function openCluster(location: Location, timeout: number): Cluster {
  const { db, access, family, addressMap } = location;
  const nodes = nodesOf(location.server);
  // The user may have no right to INFO or CLUSTER INFO. A request that comes too soon is retried.
  const enableReadyCheck = false;
  const cluster = new (ioredis().Cluster)([...nodes], {
    redisOptions: {
      ...access,
      db,
      family,
      connectTimeout: timeout,
      disconnectTimeout: 0,
      enableReadyCheck,
    },
    natMap: addressMap as RedisOptions['natMap'],
    lazyConnect: true,
    enableReadyCheck,
    slotsRefreshTimeout: timeout / (Math.min(nodes.length, 3) + 1),
    clusterRetryStrategy: reconnectPause,
    // ioredis would connect by IP address, which a certificate seldom names.
    dnsLookup: (host, found) => found(null, host),
  });
  return absorbLateErrors(cluster).on('+node', ({ options }: Redis) => {
    if (access.tls?.servername) options.tls = tlsFor(access.tls, options.host, nodes[0]?.host);
  });
}
