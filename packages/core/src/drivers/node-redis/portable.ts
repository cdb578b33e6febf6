import type { RedisOptions } from 'ioredis';
import { withServerName } from '../ioredis/clients.js';
import { type Portable, whereIn } from '../ioredis/portable.js';
import { type AddressMap, type Locations, type NodeAddress, parseNode } from '../nodes.js';
import type { Origin } from './origins.js';
import type { Cluster, Options } from './shapes.js';

// node-redis keeps these beside its TLS options.
const NOT_OF_TLS = /^(host|port|path|family|tls|reconnectStrategy|signal|.*Timeout|keepAlive.*)$/;

interface SentinelOptions {
  readonly name: string;
  readonly sentinelRootNodes: NodeAddress[];
  readonly sentinelClientOptions?: Options;
  readonly nodeAddressMap?: AddressMap;
}

interface SentinelObject {
  readonly _self: unknown;
  /** From version 6. */
  duplicate?(this: unknown): unknown;
  getSentinelNode(): NodeAddress | undefined;
}

function loginOf({ socket = {}, username, password }: Options = {}): RedisOptions {
  const tls = Object.fromEntries(Object.entries(socket).filter(([key]) => !NOT_OF_TLS.test(key)));
  return whereIn({ username, password, family: socket.family, tls: socket.tls ? tls : undefined });
}

/** A sentinel object shows its options only to the constructor of its copy, so this stands in for that. */
function optionsOf(sentinel: SentinelObject): SentinelOptions | undefined {
  let shown: SentinelOptions | undefined;
  function constructor(options: SentinelOptions): void {
    shown = options;
  }
  sentinel.duplicate?.call(
    Object.assign(Object.create({ constructor }), { _self: sentinel._self }),
  );
  return shown;
}

/** Nothing if the way to them is hidden or is not plain data. The present primary must then do. */
function wayToSentinels(sentinel: SentinelObject): RedisOptions | undefined {
  try {
    const options = optionsOf(sentinel);
    if (!options?.name || options.sentinelClientOptions?.credentialsProvider) return undefined;
    const { username, password, tls } = loginOf(options.sentinelClientOptions);
    // Those that it was given may all be gone.
    const nodes = [sentinel.getSentinelNode() ?? [], options.sentinelRootNodes].flat();
    return whereIn({
      name: options.name,
      sentinels: nodes.map(({ host, port }) => ({ host, port })),
      sentinelUsername: username,
      sentinelPassword: password,
      sentinelTLS: tls,
      natMap: options.nodeAddressMap,
    });
  } catch {
    return undefined;
  }
}

/** In the words of ioredis, which is what another thread connects with. */
export function portableOf(
  origin: Origin,
  db: number,
  clusterNodes: string[],
  locations: Locations,
): Portable {
  // One that has not connected yet is described again when it has.
  const options = origin.template()?.options;
  const { host, path } = options?.socket ?? {};
  const login = loginOf(options);
  const sentinels =
    origin.topology === 'sentinel' && wayToSentinels(origin.given as unknown as SentinelObject);
  if (sentinels) {
    return { options: { ...login, ...sentinels, db, enableTLSForSentinelMode: !!login.tls } };
  }
  if (origin.topology !== 'cluster' && clusterNodes.length === 0) {
    const node = origin.primary() || origin.seeds()[0];
    const where = node ? parseNode(node) : { path };
    // node-redis has no ready check, and so works where INFO does not.
    return { options: { ...login, ...where, db, enableReadyCheck: false } };
  }
  const natMap = locations.tableFor((origin.given as Partial<Cluster>)._options?.nodeAddressMap);
  const nodes = [...origin.seeds(), ...clusterNodes].map(parseNode);
  return {
    options: { ...login, tls: withServerName({ ...login, host }).tls },
    cluster: { nodes, options: whereIn({ natMap }) },
  };
}
