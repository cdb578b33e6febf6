import { endpointOf, type Topology } from './address.js';
import { ClusterDeployment } from './cluster.js';
import { FaultyProxy } from './proxy.js';
import { RedisServer } from './redis-server.js';
import { SentinelDeployment } from './sentinel.js';
import { type Deployment, type DeploymentOptions, unsupported } from './types.js';

async function startSingle(): Promise<Deployment> {
  const server = await RedisServer.start();
  return {
    address: { topology: 'single', ...endpointOf(server) },
    servers: [server],
    primaries: () => Promise.resolve([server]),
    primaryOf: () => Promise.resolve(server),
    replicaOf: unsupported('replica'),
    throughProxy: async () => {
      const proxy = await FaultyProxy.start(server);
      return { address: { topology: 'single', ...endpointOf(proxy) }, proxy };
    },
    restartEmpty: () => server.restart(),
    failOver: unsupported('replica'),
    failOverGracefully: unsupported('replica'),
    moveSlot: unsupported('slots'),
    beginSlotMove: unsupported('slots'),
    stop: () => server.stop(),
  };
}

export function startDeployment(
  topology: Topology,
  { replicas = false }: DeploymentOptions = {},
): Promise<Deployment> {
  if (topology === 'cluster') return ClusterDeployment.start(replicas);
  return topology === 'sentinel' ? SentinelDeployment.start() : startSingle();
}
