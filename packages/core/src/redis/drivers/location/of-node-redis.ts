import type { ConnectionOptions } from 'node:tls';
import { invalid } from '../../../api/options/checks.js';
import { clusterOptionsOf, keyPrefixOf, sentinelOptionsOf } from '../node-redis/private-fields.js';
import type { Client, Cluster, Common, Options, Sentinel } from '../node-redis/shapes.js';
import { DEFAULT_PORT, type NodeAddress, parseNode } from '../nodes.js';
import { refuseIgnored, settingsInUrl } from './ignored-settings.js';
import { type Access, type Location, type Server, tlsFor } from './location.js';

// node-redis keeps these beside its TLS options.
const NOT_OF_TLS = /^(host|port|path|family|tls|reconnectStrategy|signal|.*Timeout|keepAlive.*)$/;

function accessIn({ socket = {}, username, password }: Options = {}): Access {
  const entries = Object.entries(socket).filter(([key]) => !NOT_OF_TLS.test(key));
  const tls = socket.tls ? (Object.fromEntries(entries) as ConnectionOptions) : undefined;
  return { username, password, tls };
}

/** `options` are those of a client for one of its servers, once there is one. */
function locationWith(given: Common, server: Server, options: Options | undefined): Location {
  return {
    server,
    db: Number(options?.database ?? 0),
    keyPrefix: keyPrefixOf(given),
    access: accessIn(options),
    family: options?.socket?.family,
    // node-redis has no ready check, and so works where INFO does not.
    tuning: { enableReadyCheck: false },
  };
}

/** Refuses a db or a prefix, in any of these options or their URLs, that node-redis has not taken. */
function checked(location: Location, given: (Pick<Options, 'url'> | undefined)[]): Location {
  for (const options of given) {
    const inUrl = options?.url === undefined ? [] : settingsInUrl(options.url);
    refuseIgnored([...Object.entries(options ?? {}), ...inUrl], location);
  }
  return location;
}

/**
 * node-redis writes a URL's host and port into the `socket` object that it is given. If that object
 * has served another client since, only the URL still says where this one leads.
 */
function nodeIn({ url, socket }: Options): NodeAddress {
  if (url === undefined) return { host: socket?.host ?? 'localhost', port: socket?.port };
  const { hostname, port } = new URL(url);
  if (port === '' && (socket?.port ?? DEFAULT_PORT) !== DEFAULT_PORT) {
    throw invalid(
      'redis is a node-redis client whose url has no port, while its socket has one, which may be ' +
        "another client's. Put the port in the url.",
    );
  }
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || DEFAULT_PORT) };
}

/** Its db is the one that it was made with, whatever it has selected since. */
export function locationOfClient(client: Client): Location {
  const { options = {} } = client;
  const path = options.socket?.path;
  if (path && options.url !== undefined && !options.url.startsWith('unix:')) {
    throw invalid(
      "redis is a node-redis client with both a url and a socket.path, which may be another client's. Give it only one.",
    );
  }
  const server: Server = path ? { kind: 'socket', path } : { kind: 'address', ...nodeIn(options) };
  return checked(locationWith(client, server, options), [options]);
}

export function locationOfCluster(cluster: Cluster, template: Client | undefined): Location {
  const given = clusterOptionsOf(cluster);
  const { rootNodes, defaults, nodeAddressMap } = given;
  const options = template?.options ?? defaults;
  const location = locationWith(
    cluster,
    { kind: 'cluster', nodes: rootNodes.map(nodeIn) },
    options,
  );
  const { access } = location;
  const tls = tlsFor(access.tls, options?.socket?.host);
  const found = { ...location, access: { ...access, tls }, addressMap: nodeAddressMap };
  // A root node's db serves only to find the others.
  return checked(found, [given, defaults, ...rootNodes]);
}

/**
 * Returns `undefined` if the sentinels' options are hidden, or cannot be sent to the worker thread.
 */
function wayToSentinels(sentinel: Sentinel): Pick<Location, 'server' | 'addressMap'> | undefined {
  try {
    const options = sentinelOptionsOf(sentinel);
    if (!options?.name || options.sentinelClientOptions?.credentialsProvider) return undefined;
    // List the sentinel in use first, since the configured ones may all be gone.
    const known = [sentinel.getSentinelNode() ?? [], options.sentinelRootNodes].flat();
    const nodes = known.map(({ host, port }) => ({ host, port }));
    const access = accessIn(options.sentinelClientOptions);
    return structuredClone({
      server: { kind: 'sentinel', name: options.name, nodes, access },
      addressMap: options.nodeAddressMap,
    });
  } catch {
    return undefined;
  }
}

/** If the object hides its sentinels, the location is the address of the present `primary`. */
export function locationOfSentinel(
  sentinel: Sentinel,
  template: Client | undefined,
  primary: string,
): Location {
  const server: Server = { kind: 'address', ...parseNode(primary) };
  return { ...locationWith(sentinel, server, template?.options), ...wayToSentinels(sentinel) };
}
