import { type Cluster, Redis, type RedisOptions } from 'ioredis';
import { FaultyProxy } from './proxy.js';
import { RedisServer } from './redis-server.js';

export type Topology = 'single';

/** Where a deployment is. It is plain JSON, so that it can be passed to a child process. */
export type Address = { topology: 'single'; host: string; port: number };

/** Real Redis processes on loopback, in one of the topologies. */
export interface Deployment {
  readonly address: Address;
  /** The servers that take writes now. */
  primaries(): Promise<RedisServer[]>;
  /** Another way in, on which every connection to every node can be broken. */
  throughProxy(): Promise<{ address: Address; proxy: FaultyProxy }>;
  /** Crashes every server that has data, and resolves once they are back, empty, and serving. */
  restartEmpty(): Promise<void>;
  stop(): Promise<void>;
}

/** An ioredis client that reconnects quickly and keeps quiet about connection errors. */
export function connectTo(address: Address, options: RedisOptions = {}): Redis | Cluster {
  const { host, port } = address;
  const redis = new Redis({
    host,
    port,
    retryStrategy: () => 20,
    disconnectTimeout: 0,
    ...options,
  });
  return redis.on('error', () => undefined);
}

export async function startDeployment(topology: Topology): Promise<Deployment> {
  const server = await RedisServer.start();
  return {
    address: { topology, host: server.host, port: server.port },
    primaries: () => Promise.resolve([server]),
    throughProxy: async () => {
      const proxy = await FaultyProxy.start(server);
      return { address: { topology, host: proxy.host, port: proxy.port }, proxy };
    },
    restartEmpty: () => server.restart(),
    stop: () => server.stop(),
  };
}
