// Reads where Redis is from the user's node-redis client. Nothing here adds a listener to it: the
// object inherits from node-redis's own emitter, and removing its last listener would cut it off
// from its events.
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { Driver } from '../../driver.js';
import { addressOf, type Location, nodesOf } from '../location/location.js';
import {
  locationOfClient,
  locationOfCluster,
  locationOfSentinel,
} from '../location/of-node-redis.js';
import { locateIn, nameOf } from '../nodes.js';
import { runOnPrimary } from './private-fields.js';
import type { Client, Cluster, Common, Options, Sentinel } from './shapes.js';

const COMMAND_STARTS = 'tracing:node-redis:command:start';

/** What the user's client tells of where Redis is, and how to connect to it. */
export interface UsersClient extends Pick<Driver, 'topology' | 'address' | 'seeds' | 'locate'> {
  readonly given: Common;
  /** A client to copy. A cluster or a sentinel has none until it has connected. */
  template(): Client | undefined;
  /** As `host:port`, or empty for a cluster or a socket path. */
  primary(): string;
  /** Makes a sentinel object look the primary up again, after a READONLY or silence. */
  recheckPrimary?(this: void): void;
  location(): Location;
  /** The db of `location`, unless the user has selected another. */
  db(): number;
}

/** node-redis shows the selected db only to tracers, so trace a command that is aborted unsent. */
function selectedDb(client: Client): number {
  let db = client.options?.database;
  const onStart = (context: unknown): void => {
    db = (context as Options).database ?? db;
  };
  subscribe(COMMAND_STARTS, onStart);
  client.sendCommand(['PING'], { abortSignal: AbortSignal.abort() }).catch(() => undefined);
  unsubscribe(COMMAND_STARTS, onStart);
  return Number(db ?? 0);
}

export function wrapClient(client: Client): UsersClient {
  // Read now, before another client can write into its `socket` object.
  const location = locationOfClient(client);
  const seeds = nodesOf(location.server).map(nameOf);
  return {
    given: client,
    topology: 'address',
    address: addressOf(location.server),
    template: () => client,
    primary: () => seeds[0] ?? '',
    location: () => location,
    db: () => selectedDb(client),
    seeds: () => seeds,
  };
}

export function wrapCluster(cluster: Cluster): UsersClient {
  const { server, db, addressMap } = locationOfCluster(cluster, undefined);
  const roots = nodesOf(server).map(nameOf);
  const locate = (node: string): string => locateIn(addressMap, node);
  let template: Client | undefined;

  function findTemplate(): Client | undefined {
    const node = cluster.masters.find(({ client }) => client) ?? cluster.masters[0];
    // With `minimizeConnections`, a node has no client until one is asked for.
    if (node && !node.client) Promise.resolve(cluster.nodeClient(node)).catch(() => undefined);
    return node?.client;
  }

  return {
    given: cluster,
    topology: 'cluster',
    address: addressOf(server),
    template: () => (template ??= findTemplate()),
    primary: () => '',
    location: () => locationOfCluster(cluster, template),
    db: () => db,
    seeds: () => [
      ...[...cluster.masters, ...cluster.replicas].map(({ address }) => locate(address)),
      ...roots,
    ],
    locate,
  };
}

/** A sentinel object hides its options, so it is the one to find the primary. */
export function wrapSentinel(sentinel: Sentinel): UsersClient {
  let template: Client | undefined;
  let isAsking = false;
  let isRechecking = false;
  let latest = '';

  /** Remembers the last answer, since the user's connection may be down while the primary is up. */
  function primary(): string {
    const node = sentinel.getMasterNode();
    return node ? (latest = nameOf(node)) : latest;
  }

  // Ask only while it has a ready primary. Otherwise this would start a search for one.
  function askForTemplate(): void {
    if (isAsking || !sentinel.isReady || !sentinel.getMasterNode()) return;
    isAsking = true;
    void runOnPrimary(sentinel, (client) => (template = client)).catch(() => (isAsking = false));
  }

  /**
   * A sentinel object often misses the end of a failover, and looks again only after a READONLY.
   */
  function recheckPrimary(): void {
    if (isRechecking || !sentinel.isReady || !sentinel.getMasterNode()) return;
    isRechecking = true;
    let tries = 0;
    const failOnce = (): void => {
      if (tries++ === 0) throw new Error('READONLY');
    };
    const end = (): boolean => (isRechecking = false);
    runOnPrimary(sentinel, failOnce).then(end, end);
  }

  askForTemplate();
  return {
    given: sentinel,
    topology: 'sentinel',
    address: `the primary of a node-redis sentinel (${primary() || (sentinel.identity?.id ?? 'not connected')})`,
    template: () => (askForTemplate(), template),
    primary,
    recheckPrimary,
    location: () => locationOfSentinel(sentinel, template, primary()),
    db: () => Number(template?.options?.database ?? 0),
    seeds: () => [],
  };
}
