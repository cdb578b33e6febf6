import type { Address } from './address.js';
import type { FaultyProxy } from './proxy.js';
import type { Environment, RedisServer } from './redis-server.js';

export interface DeploymentOptions {
  /** Gives each primary of a cluster a replica. Sentinel always has one, a single server none. */
  replicas?: boolean;
  /** For the servers that have data, unless they are behind twemproxy. */
  environment?: Environment;
  /** For each node of a cluster. */
  nodeArguments?: string[];
}

/** A slot that is migrating: its old owner answers ASK or TRYAGAIN for keys that it lacks. */
export interface SlotMove {
  /** Moves only these keys. */
  moveKeys(...keys: string[]): Promise<void>;
  /** Moves the remaining keys, and hands the slot over. */
  finish(): Promise<void>;
}

/** Two primaries for the same keys. The old one does not know, and goes on taking writes. */
export interface Split {
  /** Stops the old primary from taking writes. Those that it took meanwhile are lost. */
  depose(): Promise<void>;
  /** Call this after `depose`. Resolves once the old primary is a replica of the new one. */
  rejoin(): Promise<void>;
}

/** Real Redis processes on loopback. What a topology cannot do, it rejects. */
export interface Deployment {
  readonly address: Address;
  /** Every server that has data, replicas included. */
  readonly servers: readonly RedisServer[];
  /** The servers that take writes now. */
  primaries(): Promise<RedisServer[]>;
  /** The server that takes writes to a key now. */
  primaryOf(key?: string): Promise<RedisServer>;
  replicaOf(key?: string): Promise<RedisServer>;
  /** An address through a proxy, on which every connection to every data node can be broken. */
  throughProxy(): Promise<{ address: Address; proxy: FaultyProxy }>;
  /** Crashes every server that has data, and resolves once they are back, empty, and serving. */
  restartEmpty(): Promise<void>;
  /** Crashes every server, sentinel and proxy. Gives a function that starts them again, empty. */
  powerOff(): Promise<() => Promise<void>>;
  /** Crashes a key's primary, awaits the promotion, and brings the old one back as a replica. */
  failOver(key?: string): Promise<void>;
  /** Swaps a key's primary and replica, losing no write and closing no connection to the old one. */
  failOverGracefully(key?: string): Promise<void>;
  /** Promotes a key's replica behind its primary's back. */
  split(key?: string): Promise<Split>;
  /** Moves a key's slot, with its keys, to another primary of a cluster. */
  moveSlot(key: string): Promise<void>;
  /** Starts {@link moveSlot}, and stops before any key has moved. */
  beginSlotMove(key: string): Promise<SlotMove>;
  stop(): Promise<void>;
}

export function unsupported(what: string): () => Promise<never> {
  return () => Promise.reject(new Error(`This deployment has no ${what}`));
}
