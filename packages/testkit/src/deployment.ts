import type { Topology } from './address.js';
import { ClusterDeployment } from './cluster.js';
import { startBehindTwemproxy, startSharded, startSingle } from './one-address.js';
import { SentinelDeployment } from './sentinel.js';
import type { Deployment, DeploymentOptions } from './types.js';

/** To a client, a `sharded` or a `twemproxy` deployment has the address of a single server. */
export function startDeployment(
  shape: Topology | 'sharded' | 'twemproxy',
  options: DeploymentOptions = {},
): Promise<Deployment> {
  const { environment } = options;
  if (shape === 'cluster') return ClusterDeployment.start(options);
  if (shape === 'sharded') return startSharded(environment);
  if (shape === 'twemproxy') return startBehindTwemproxy();
  return shape === 'sentinel' ? SentinelDeployment.start(environment) : startSingle(environment);
}
