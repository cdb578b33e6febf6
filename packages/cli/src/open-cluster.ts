import { isIP } from 'node:net';
import { reconnectPause, withServerName } from '@leasehold/core/dist/internal.js';
import { Cluster, type Redis, type RedisOptions } from 'ioredis';

/** The cluster of the node that `seed` leads to, and of any `more`. It connects when told to. */
export function openCluster(
  seed: RedisOptions,
  timeout: number,
  more: readonly RedisOptions[] = [],
): Cluster {
  const { username, password, tls, family, keepAlive, natMap } = withServerName(seed);
  const access = { username, password, tls, family, keepAlive };
  const nodes = [seed, ...more].map(({ host, port }) => ({ host, port }));
  const cluster = new Cluster(nodes, {
    redisOptions: {
      ...access,
      connectTimeout: timeout,
      disconnectTimeout: 0,
      enableReadyCheck: false,
    },
    natMap,
    lazyConnect: true,
    enableReadyCheck: false,
    slotsRefreshTimeout: timeout / (nodes.length + 1),
    clusterRetryStrategy: reconnectPause,
    // ioredis would connect by IP address, which a certificate seldom names.
    dnsLookup: (host, found) => found(null, host),
  });
  // A node that announces an address is held to the seed's name, and any other to its own.
  if (tls?.servername !== undefined && tls.servername === seed.host) {
    cluster.on('+node', ({ options }: Redis) => {
      if (options.host && !isIP(options.host)) options.tls = { ...tls, servername: options.host };
    });
  }
  return cluster;
}
