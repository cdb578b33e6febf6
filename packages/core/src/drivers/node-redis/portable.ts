import { withServerName } from '../ioredis/clients.js';
import { type Portable, whereIn } from '../ioredis/portable.js';
import { parseNode } from '../nodes.js';
import type { Origin } from './origins.js';
import type { Cluster } from './shapes.js';

// node-redis keeps these beside its TLS options.
const NOT_OF_TLS = /^(host|port|path|family|tls|reconnectStrategy|signal|.*Timeout|keepAlive.*)$/;

/** In the words of ioredis, which is what another thread connects with. */
export function portableOf(origin: Origin, db: number, clusterNodes: string[]): Portable {
  const template = origin.template();
  if (template === undefined) throw new Error('the Redis client is not connected.');
  const { socket = {}, username, password } = template.options ?? {};
  const tls = Object.fromEntries(Object.entries(socket).filter(([key]) => !NOT_OF_TLS.test(key)));
  const node = origin.primary() || origin.seeds()[0];
  const login = whereIn({
    username,
    password,
    family: socket.family,
    tls: socket.tls ? tls : undefined,
  });
  if (origin.topology !== 'cluster' && clusterNodes.length === 0) {
    return { options: { ...login, db, ...(node ? parseNode(node) : { path: socket.path }) } };
  }
  const natMap = (origin.given as Partial<Cluster>)._options?.nodeAddressMap;
  const nodes = [...origin.seeds(), ...clusterNodes];
  return {
    options: { ...login, tls: withServerName({ ...login, host: socket.host }).tls },
    cluster: { nodes, options: whereIn({ natMap }) },
  };
}
