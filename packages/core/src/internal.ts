// For the command line, which must reach Redis as a client does, and for the simulation. The
// package does not export this.
import type { Link, LinkListener } from './redis/driver.js';
import { system } from './redis/drivers/system.js';
import type { Endpoint } from './redis/transport/endpoint.js';
import { NodeLink } from './redis/transport/node-link.js';
import { probe } from './redis/transport/probe.js';

export { Client } from './client/client.js';
export { detach } from './context/context.js';
export type { Order } from './inspection/nominees.js';
export { type Activity, Survey } from './inspection/survey.js';
export * from './redis/driver.js';
export { NO_RECONNECT, PLAIN_HANDSHAKE } from './redis/drivers/ioredis/clients.js';
export { linkOver } from './redis/drivers/ioredis/commands.js';
export { openCluster, openRedis, optionsFor } from './redis/drivers/ioredis/open.js';
export { addressOf, type Location, nodesOf } from './redis/drivers/location/location.js';
export { locationOfSettings } from './redis/drivers/location/of-settings.js';
export {
  CLUSTER,
  type Endpoint,
  type EndpointKind,
  SERVER,
  UNKNOWN,
} from './redis/transport/endpoint.js';
export type { FromWorker, ToWorker } from './lease/worker/messages.js';
export { Renewer } from './lease/worker/renewer.js';
export { StallWatcher } from './lease/worker/stall-watcher.js';

/** Finds out what is behind the address that `open` connects to. */
export function probeWith(
  open: (listener: LinkListener) => Link,
  keyPrefix: string,
  timeout: number,
): Promise<Endpoint> {
  const openLink = (): NodeLink => new NodeLink(open, system.clock, timeout);
  return probe(openLink, keyPrefix, system.random);
}
