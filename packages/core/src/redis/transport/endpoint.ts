/**
 * What is behind an address.
 *
 * - `server`: proven to be one server, or the primary that sentinels name
 * - `cluster`: nodes that the client reaches one by one
 * - `sharded`: one address that serves every slot, but refuses a script that spans two
 * - `proxy`: sends a script wherever its first key belongs, and has no pub/sub to rely on
 * - `sentinel`: a sentinel, which has no data
 * - `unproven`: it answers as one server does, without the means to prove it
 * - `unknown`: it has not answered yet
 */
export type EndpointKind =
  'server' | 'cluster' | 'sharded' | 'proxy' | 'sentinel' | 'unproven' | 'unknown';

export interface Endpoint {
  readonly kind: EndpointKind;
  /** Whether all the keys of a script must be in one cluster slot. */
  readonly checksSlots: boolean;
  /** Dragonfly wants every key declared, and in a cluster has only sharded pub/sub. */
  readonly isDragonfly?: true;
}

/** Reads the answer to HELLO. */
export function isDragonfly(hello: unknown): boolean {
  return Array.isArray(hello) && hello.includes('dragonfly_version');
}

export const SERVER: Endpoint = { kind: 'server', checksSlots: false };
export const CLUSTER: Endpoint = { kind: 'cluster', checksSlots: true };
export const SHARDED: Endpoint = { kind: 'sharded', checksSlots: true };
export const UNKNOWN: Endpoint = { kind: 'unknown', checksSlots: false };
