// Every use of a field that node-redis keeps private. None has a public counterpart.
// test/drivers/private-fields.test.mjs fails if a version moves one.
import type { AddressMap, NodeAddress } from '../nodes.js';
import type { Client, Cluster, Common, Options, Sentinel } from './shapes.js';

interface ClusterOptions extends Options {
  readonly rootNodes: Options[];
  readonly defaults?: Options;
  readonly nodeAddressMap?: AddressMap;
}

interface SentinelOptions {
  readonly name: string;
  readonly sentinelRootNodes: NodeAddress[];
  readonly sentinelClientOptions?: Options;
  readonly nodeAddressMap?: AddressMap;
}

interface PrivateFields {
  readonly _keyPrefix?: string | Buffer;
  readonly _options: ClusterOptions;
  readonly _self: unknown;
  _execute<T>(isReadonly: false, action: (primary: Client) => T): Promise<T>;
}

const fieldsOf = (client: object) => client as PrivateFields;

export const isMultiDbClient = (client: object): boolean => '_mgr' in client;

/** The prefix that node-redis applies. `options.keyPrefix` would also show one that 5 ignores. */
export const keyPrefixOf = (client: Common): string => String(fieldsOf(client)._keyPrefix ?? '');

/** False for the clusters of the first releases of version 5. */
export const showsClusterOptions = (cluster: object): boolean => '_options' in cluster;

export const clusterOptionsOf = (cluster: Cluster): ClusterOptions => fieldsOf(cluster)._options;

/** A sentinel object passes its options only to the constructor of a copy, so pose as that. */
export function sentinelOptionsOf(sentinel: Sentinel): SentinelOptions | undefined {
  let shown: SentinelOptions | undefined;
  function constructor(options: SentinelOptions): void {
    shown = options;
  }
  const { _self } = fieldsOf(sentinel);
  sentinel.duplicate?.call(Object.assign(Object.create({ constructor }), { _self }));
  return shown;
}

/** Calls `action` with the primary's client. On READONLY, it looks the primary up and calls again. */
export function runOnPrimary<T>(sentinel: Sentinel, action: (primary: Client) => T): Promise<T> {
  return fieldsOf(sentinel)._execute(false, action);
}
