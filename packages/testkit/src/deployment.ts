import type { Topology } from './address.js';
import { ClusterDeployment } from './cluster.js';
import { startBehindTwemproxy, startSharded, startSingle } from './one-address.js';
import { SentinelDeployment } from './sentinel.js';
import type { Deployment, DeploymentOptions } from './types.js';

/** To a client, a `sharded` or a `twemproxy` deployment has the address of a single server. */
export function startDeployment(
  shape: Topology | 'sharded' | 'twemproxy',
  { replicas = false, environment }: DeploymentOptions = {},
): Promise<Deployment> {
  if (shape === 'cluster') return ClusterDeployment.start(replicas, environment);
  if (shape === 'sharded') return startSharded(environment);
  if (shape === 'twemproxy') return startBehindTwemproxy();
  return shape === 'sentinel' ? SentinelDeployment.start(environment) : startSingle(environment);
}
