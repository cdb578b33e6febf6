import { invalid } from '../../../api/options/checks.js';
import { type UsersClient, wrapClient, wrapCluster, wrapSentinel } from './users-client.js';
import { isMultiDbClient, showsClusterOptions } from './private-fields.js';
import type { Client, Cluster, Sentinel } from './shapes.js';

function refuse(what: string, remedy: string): never {
  throw invalid(`redis is ${what}, which Leasehold cannot use. ${remedy}.`);
}

/**
 * Returns `undefined` if this is no node-redis client, and throws if it is one that cannot be used.
 */
export function recognizeNodeRedis(
  value: Record<string, unknown>,
): (() => UsersClient) | undefined {
  const has = (...methods: string[]): boolean =>
    methods.every((method) => typeof value[method] === 'function');
  if (!has('sendCommand', 'evalSha')) return undefined;
  if (isMultiDbClient(value)) {
    refuse(
      'a multi-db client of node-redis',
      'A switch of databases would free every lock, so give a client of one',
    );
  }
  if (typeof value.isOpen !== 'boolean') {
    refuse('a legacy() wrapper of node-redis', 'Give the client that it was made from');
  }
  // Version 4 has no type mappings, and the first clusters of version 5 hide their options.
  if (!has('withTypeMapping') || (has('nodeClient') && !showsClusterOptions(value))) {
    refuse('a client of an old version of node-redis', 'Upgrade it, or give its URL');
  }
  if (has('getMasterNode')) return () => wrapSentinel(value as unknown as Sentinel);
  if (has('nodeClient')) return () => wrapCluster(value as unknown as Cluster);
  if (has('duplicate', 'select')) return () => wrapClient(value as unknown as Client);
  if (has('execute')) refuse('a pool of node-redis', 'Give a client from its createClient()');
  return refuse('a lease of a node-redis sentinel', 'Give the sentinel object itself');
}
