export { type Address, connectTo, type Endpoint, type Topology } from './address.js';
export { startDeployment } from './deployment.js';
export { freePort, listen, LOOPBACK } from './ports.js';
export { FaultyProxy, ProxiedLink } from './proxy.js';
export {
  canSplitClusters,
  hasRedisServer,
  hasShardedChannels,
  RedisServer,
  type ServerArguments,
} from './redis-server.js';
export { SteppedClock } from './stepped-clock.js';
export { startWithTls, type TlsServers } from './tls.js';
export { Twemproxy } from './twemproxy.js';
export type { Deployment, DeploymentOptions, SlotMove, Split } from './types.js';
export { until } from './until.js';
