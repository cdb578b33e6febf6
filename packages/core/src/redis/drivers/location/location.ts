import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import type { RedisOptions } from 'ioredis';
import { type AddressMap, nameOf, type NodeAddress } from '../nodes.js';

export interface Password {
  readonly username?: string | undefined;
  readonly password?: string | undefined;
}

/** How a connection secures itself and logs in. */
export interface Access extends Password {
  readonly tls?: ConnectionOptions | undefined;
}

export type Server =
  /** It may turn out to be a cluster's node, a sharded service or a proxy. */
  | ({ readonly kind: 'address' } & NodeAddress)
  | { readonly kind: 'socket'; readonly path: string }
  | { readonly kind: 'cluster'; readonly nodes: readonly NodeAddress[] }
  | {
      readonly kind: 'sentinel';
      readonly name: string;
      readonly nodes: readonly NodeAddress[];
      /** For the sentinels themselves. */
      readonly access: Access;
    };

/** Where locks are kept. Every URL, set of options and client is read into one of these. */
export interface Location {
  readonly server: Server;
  readonly db: number;
  readonly keyPrefix: string;
  readonly access: Access;
  readonly family?: number | undefined;
  readonly addressMap?: AddressMap | undefined;
  /** The options of ioredis that say how a connection behaves, rather than where it leads. */
  readonly tuning: RedisOptions;
}

/** The addresses that it names: for Sentinel, those of the sentinels. */
export function nodesOf(server: Server): readonly NodeAddress[] {
  if (server.kind === 'socket') return [];
  return server.kind === 'address' ? [{ host: server.host, port: server.port }] : server.nodes;
}

/** For messages. It never holds a password. */
export function addressOf(server: Server): string {
  if (server.kind === 'socket') return server.path;
  const nodes = nodesOf(server).map(nameOf).join(', ');
  if (server.kind === 'sentinel') return `${server.name} (sentinels ${nodes})`;
  return server.kind === 'cluster' ? `the cluster of ${nodes}` : nodes;
}

/**
 * The TLS settings for `host`, which is `seed` or a node that was found through it. Hosted services
 * pick a certificate, or a database, by the name that TLS asks for. A node that announces an IP
 * address is held to the seed's name, and any other to its own.
 */
export function tlsFor(
  tls: ConnectionOptions | undefined,
  host: string | undefined,
  seed = host,
): ConnectionOptions | undefined {
  if (!tls || (tls.servername ?? seed) !== seed) return tls;
  const servername = [host, seed].find((each) => each && !isIP(each));
  return servername === undefined ? tls : { ...tls, servername };
}
