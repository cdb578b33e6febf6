import type { Endpoint } from '@leasehold/testkit';
import type { RedisOptions } from 'ioredis';

/** The pause between attempts, for every library that polls. */
export const RETRY_MS = 10;

/** Leasehold's default lease, which every library is given. */
export const DEFAULT_LEASE = 30_000;

/** What a scenario locks with. A library that lacks the fair or read-write lock uses its mutex. */
export type Primitive = 'lock' | 'fair' | 'read-write' | 'semaphore' | 'counting';

/** How many tasks a semaphore admits. */
export const PERMITS = 4;

/** How Leasehold is called under `reentry: 'explicit'`. */
export type ExplicitForm = 'withLock' | 'bare';

export interface AdapterSettings {
  readonly redis: RedisOptions;
  /** The nodes of a cluster, which is then used in place of the address in `redis`. */
  readonly cluster?: readonly Endpoint[];
  readonly primitive: Primitive;
  readonly lease: number;
  readonly explicit?: ExplicitForm;
  /** Leasehold's client option, if it is not to have its default. */
  readonly maxStall?: number;
}

/** The code that runs under a lock. It never throws. */
export type Section = () => void | Promise<void>;

export interface Held {
  readonly signal?: AbortSignal;
  release(): Promise<unknown>;
}

/** One library, used the way its documentation shows. */
export interface Adapter {
  /** Takes the lock, waiting without limit, runs the section and releases. Only `counting` has `permits`. */
  run(name: string, section: Section, onlyReads?: boolean, permits?: number): Promise<unknown>;
  /** Called before a name is first used. */
  prepare?(name: string, permits?: number): Promise<unknown>;
  /** Takes a lock that the library keeps renewing. */
  hold?(name: string): Promise<Held>;
  /** Leasehold alone: stops or resumes the records of its waits, to show what they cost. */
  setRecording?(isOn: boolean): void;
}

/** What an adapter's module exports as `open`. It calls `onLost` for each loss it is told of. */
export type Open = (settings: AdapterSettings, onLost: () => void) => Adapter;
