export {
  type Address,
  connectTo,
  type Deployment,
  startDeployment,
  type Topology,
} from './deployment.js';
export { freePort, listen, LOOPBACK } from './ports.js';
export { FaultyProxy, ProxiedLink } from './proxy.js';
export { hasRedisServer, RedisServer, type ServerArguments } from './redis-server.js';
export { until } from './until.js';
