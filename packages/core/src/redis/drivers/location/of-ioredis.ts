import type { Cluster, ClusterNode, Redis, RedisOptions } from 'ioredis';
import { invalid } from '../../../api/options/checks.js';
import { selectedDb, startupNodesOf } from '../ioredis/private-fields.js';
import { refuseIgnored, settingsInUrl } from './ignored-settings.js';
import type { Location, Password } from './location.js';
import { locationIn } from './of-settings.js';
import { readOptions } from './option-types.js';
import { optionsInUrl } from './url.js';

function optionsOfNode(node: ClusterNode): RedisOptions {
  if (typeof node === 'object') return node;
  if (/^\d+$/.test(String(node))) return { port: Number(node) };
  // ioredis takes a host with no port, and any query.
  const address = String(node).replace(/^\/\/|[?].*$/g, '');
  return optionsInUrl(address.includes('://') ? address : `redis://${address}`);
}

function locationOfCluster(cluster: Cluster): Location {
  const { redisOptions = {}, keyPrefix, natMap } = cluster.options;
  const nodes = startupNodesOf(cluster).map(optionsOfNode);
  const [first] = nodes;
  const { username = first?.username, password = first?.password } = redisOptions;
  const { tls = first?.tls, family = first?.family } = redisOptions;
  return {
    server: { kind: 'cluster', nodes: nodes.map(({ host, port }) => ({ host, port })) },
    db: Number(redisOptions.db ?? 0),
    keyPrefix: String(keyPrefix ?? ''),
    access: { username, password, tls },
    family,
    addressMap: natMap,
    tuning: {},
  };
}

/**
 * A cluster's client for a node keeps the login that it was made with. This gives the cluster's
 * present one, unless that node was given a password of its own.
 */
export function loginForNode(cluster: Cluster, { options }: Redis): Password {
  const { username = options.username, password = options.password } =
    cluster.options.redisOptions ?? {};
  const isOwn = startupNodesOf(cluster).some(
    (node) => options.password && optionsOfNode(node).password === options.password,
  );
  return isOwn ? {} : { username, password };
}

/** Where a client of ioredis or iovalkey leads now. */
export function locationOfIoredis(client: Redis | Cluster): Location {
  if (client.isCluster) return locationOfCluster(client as Cluster);
  const redis = client as Redis;
  return { ...locationIn(redis.options), db: selectedDb(redis) };
}

/** Refuses a client whose settings would keep it from sharing locks, or break our copies of it. */
export function checkIoredis(client: Redis | Cluster): void {
  const cluster = client.isCluster ? (client as Cluster) : undefined;
  const options = (cluster ? cluster.options.redisOptions : (client as Redis).options) ?? {};
  const { keyPrefix } = client.options;
  readOptions({ db: options.db, keyPrefix: Buffer.isBuffer(keyPrefix) ? undefined : keyPrefix });
  if (options.monitor) {
    throw invalid('redis.monitor is set on the client, if only to the text "false". Leave it out.');
  }
  if (typeof options.connectTimeout === 'string') {
    throw invalid('redis.connectTimeout is text, which ioredis cannot use. Give it as a number.');
  }
  const ofNodes = (cluster ? startupNodesOf(cluster) : []).flatMap((node) =>
    typeof node === 'object' ? Object.entries(node) : settingsInUrl(String(node)),
  );
  const ofCluster = cluster ? Object.entries(cluster.options) : [];
  const { keyPrefix: prefix } = locationOfIoredis(client);
  const actual = { db: Number(options.db ?? 0), keyPrefix: prefix };
  // Skip `keyPrefix` here, since a cluster's own prefix rightly overrides that of its nodes.
  const own = Object.entries(options).filter(([key]) => key !== 'keyPrefix');
  refuseIgnored([...own, ...ofCluster, ...ofNodes], actual);
}
