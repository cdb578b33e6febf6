// What the transport needs of a Redis client. Replies are shaped as in RESP2: integers, text, null
// and arrays. Every promise rejects with a `Failure`.
import type { Clock } from '@leasehold/watchdog';
import type { ClientSettings } from '../api/settings.js';
import type { Random, Timers } from '../util/timers.js';

/**
 * What a failed command may have done.
 *
 * - `not sent`: no byte of it left this process, and none will
 * - `rejected`: Redis answered its only copy with an error
 * - `unknown`: it may have run, even more than once, or may yet
 */
export type FailureOutcome = 'not sent' | 'rejected' | 'unknown';

/** The message of a failure whose only cause is that the connection is gone. */
export const CLOSED = 'Connection is closed.';

export class Failure extends Error {
  declare readonly cause: Error;
  /** Whether the client has given up on it, so that it is not to be sent again. */
  isFinal = false;

  constructor(
    readonly outcome: FailureOutcome,
    why: Error | string,
  ) {
    const name = outcome === 'rejected' ? 'ReplyError' : 'Error';
    const cause = typeof why === 'string' ? Object.assign(new Error(why), { name }) : why;
    // A failure to reach every address of a host has a code but no message.
    super(cause.message || ('code' in cause ? String(cause.code) : cause.name), { cause });
    this.name = name;
  }
}

/** One field of the reply to HELLO, or an empty string if Redis refused the command. */
export function helloField(hello: unknown, field: string): string {
  return Array.isArray(hello) ? String(hello[hello.indexOf(field) + 1]) : '';
}

export interface Commander {
  /** Writes a command now. It is called only while the connection is ready, or has ended. */
  send(command: string, args: string[]): Promise<unknown>;
}

/** A connection that is one socket from start to end: it neither reconnects nor resends. */
export interface Link extends Commander {
  subscribe(channel: string, isSharded: boolean): Promise<unknown>;
  unsubscribe(channel: string, isSharded: boolean): Promise<unknown>;
  /** Keeps commands back until `uncork`, in the same tick, so that they share one socket write. */
  cork?(): void;
  uncork?(): void;
  /** From now on it keeps no process alive. */
  unref?(): void;
  close(): void;
}

/** None of these is called before `openLink` has returned. */
export interface LinkListener {
  /** It has logged in and selected its db. */
  onReady(): void;
  onMessage(channel: string, message: string): void;
  /** It is of no more use, or has been unsubscribed by the server. Its promises need not settle. */
  onEnd(failure: Failure): void;
}

export interface LinkOptions {
  /** A cluster's node as `host:port`, or empty for the server that `send` reaches. */
  readonly node: string;
  readonly db: number;
  /** Whether it must send nothing but AUTH on connecting, since a proxy may hang up on the rest. */
  readonly isPlain: boolean;
  /** Whether it will be told to `unref`, and so must have no socket but its own. */
  readonly isBackground?: boolean;
}

export interface DriverListener {
  /** `state` may have changed. */
  readonly onChange: () => void;
  /** It could not connect or log in. */
  readonly onError: (failure: Failure) => void;
}

/** A function of the user's that gives passwords. */
export interface Logins {
  /** Whether the latest did not say when it expires, so that nothing else will ask for the next. */
  readonly isOpenEnded: boolean;
  /** Why it has given no password, if no connection can log in for that reason. */
  readonly failure?: Failure | undefined;
  ask(): Promise<unknown>;
}

/** One client's way to Redis. On a cluster, every command goes over a link. */
export interface Driver extends Commander {
  /** An `address` may be anything, and is probed. `memory` has no replicas or sharded channels. */
  readonly topology: 'address' | 'sentinel' | 'cluster' | 'memory';
  /** Where Redis is, for messages. It never holds a password. */
  readonly address: string;
  /** The prefix that the user's client would give to keys. The driver itself adds none. */
  readonly keyPrefix: string;
  readonly db: number;
  readonly state: 'ready' | 'not ready' | 'ended';
  /** Changes with each new connection. A reply that comes after a change may be a second copy's. */
  readonly socket: unknown;
  /** Whether the connection is the driver's own rather than the user's. */
  readonly isOwn: boolean;
  /** Whether CLIENT LIST shows it under `connectionName`. */
  readonly isNamed: boolean;
  /** Whether being ready proves that the server has answered INFO, which no proxy does. */
  readonly hasAnsweredInfo?: boolean;
  /** What is wrong with the user's client and what to do about it, if that has ended the driver. */
  readonly whyEnded?: string | undefined;

  /** Connects, if that has been put off until now. */
  connect(): void;
  /** Reports to one listener at a time. With none, it leaves none on the user's client. */
  watch(listener: DriverListener | undefined): void;
  /** May throw if it knows no such server yet. */
  openLink(options: LinkOptions, listener: LinkListener): Link;
  /** The nodes, as `host:port`, that can be asked for a cluster's slots. */
  seeds(): string[];
  /** Where to reach a node that announces this address. */
  locate?(node: string): string;
  /** The server on `socket` has become a replica. */
  leavePrimary?(socket: unknown): void;
  /** A request has timed out. */
  onRequestTimeout?(): void;
  /** The address is a proxy, which wants a plain greeting, or a cluster, which needs only links. */
  adaptTo?(endpoint: 'proxy' | 'cluster'): void;
  /** How another thread can reach the same Redis and log in, as data. Throws if it cannot be told. */
  describe?(clusterNodes: string[]): unknown;
  /** Changes when what `describe` gave no longer leads to the primary, or has an old password. */
  readonly route?: string;
  readonly logins?: Logins | undefined;
  /** Closes what it opened, but for links. */
  close(): void;
}

export interface DriverOptions {
  readonly connectionName: string;
  readonly responseTimeout: number;
  readonly credentials: ClientSettings['credentials'];
  readonly timers: Timers;
  /** Tells of trouble on a connection of the driver's own. */
  readonly report: (failure: Failure) => void;
}

/** Milliseconds that read the same on every thread. */
export interface SharedClock {
  monotonic(): number;
  wall(): number;
}

export interface WorkerPort {
  post(message: unknown): void;
  stop(): Promise<unknown>;
}

/** Clients that are given the same object share a worker. */
export interface Threads {
  readonly clock: SharedClock;
  /** Starts a thread that runs a `StallWatcher`, or throws. It keeps no process alive. */
  start(listener: { onMessage(message: unknown): void; onExit(why: string): void }): WorkerPort;
}

/** All that a client is given of the world outside it. */
export interface Runtime {
  readonly clock: Clock;
  readonly random: Random;
  readonly openDriver: (options: DriverOptions) => Driver;
  /** Absent where there is nothing for another thread to reach, as with a mock. */
  readonly threads?: Threads;
}
