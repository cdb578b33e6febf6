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
  /** Whether the Redis client has given up on the command, so that we must not send it again. */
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
  /**
   * Buffers commands until `uncork`, later in the same tick, so that they share one socket write.
   */
  cork?(): void;
  uncork?(): void;
  close(): void;
}

/** None of these is called before `openLink` has returned. */
export interface LinkListener {
  /** The link has logged in and selected its db. */
  onReady(): void;
  onMessage(channel: string, message: string): void;
  /** The link is broken, or the server unsubscribed it. Its pending commands need not settle. */
  onEnd(failure: Failure): void;
}

export interface LinkOptions {
  /** A cluster's node as `host:port`, or empty for the server that `send` reaches. */
  readonly node: string;
  readonly db: number;
  /** Whether it must send nothing but AUTH on connecting, since a proxy may hang up on the rest. */
  readonly isPlain: boolean;
  /** Whether it must speak RESP2, in which client tracking's news arrives as pub/sub messages. */
  readonly needsResp2?: boolean;
}

export interface DriverListener {
  /** `state` may have changed. */
  readonly onChange: () => void;
  /** The driver could not connect or log in. */
  readonly onError: (failure: Failure) => void;
}

/** The user's function that supplies passwords. */
export interface Logins {
  /** Whether the latest password has no expiry time, so that no timer will fetch the next one. */
  readonly isOpenEnded: boolean;
  /** Why it has given no password, if no connection can log in for that reason. */
  readonly failure?: Failure | undefined;
  ask(): Promise<unknown>;
}

/**
 * One client's way to Redis. On a cluster, every command goes over a link. No connection that it
 * opens may keep the process alive: the client's {@link Timers} do that while there is work.
 */
export interface Driver extends Commander {
  /** An `address` may be anything, and is probed. `memory` has no replicas or sharded channels. */
  readonly topology: 'address' | 'sentinel' | 'cluster' | 'memory';
  /** Where Redis is, for messages. It never holds a password. */
  readonly address: string;
  /** The prefix that the user's client would give to keys. The driver itself adds none. */
  readonly keyPrefix: string;
  readonly db: number;
  readonly state: 'ready' | 'not ready' | 'ended';
  /**
   * Identifies the current connection. If this changes before a reply arrives, the Redis client may
   * have sent the command twice.
   */
  readonly socket: unknown;
  /** Whether the connection is the driver's own rather than the user's. */
  readonly isOwn: boolean;
  /** Whether CLIENT LIST shows it under `connectionName`. */
  readonly isNamed: boolean;
  /** Whether the ready check sends INFO. No proxy answers that, so a ready one is not a proxy. */
  readonly hasAnsweredInfo?: boolean;
  /** What is wrong with the user's client and what to do about it, if that has ended the driver. */
  readonly whyEnded?: string | undefined;

  /** Connects, if that has been put off until now. */
  connect(): void;
  /** Sets the only listener. `undefined` also removes our listeners from the user's client. */
  watch(listener: DriverListener | undefined): void;
  /** Throws if the driver does not know of any server to connect to yet. */
  openLink(options: LinkOptions, listener: LinkListener): Link;
  /** The nodes, as `host:port`, that can be asked for a cluster's slots. */
  seeds(): string[];
  /** Where to reach a node that announces this address. */
  locate?(node: string): string;
  /** The server on `socket` has become a replica, so the driver should reconnect. */
  leavePrimary?(socket: unknown): void;
  /** A request has timed out, which may mean that the socket is dead. */
  onRequestTimeout?(): void;
  /** The address is a proxy, which wants a plain greeting, or a cluster, which needs only links. */
  adaptTo?(endpoint: 'proxy' | 'cluster'): void;
  /**
   * Plain data with which the worker thread can reach the same Redis and log in. Throws if the
   * options cannot be sent to another thread.
   */
  describe?(clusterNodes: string[]): unknown;
  /** Changes when what `describe` gave no longer leads to the primary, or has an old password. */
  readonly route?: string;
  readonly logins?: Logins | undefined;
  /** Closes the driver's own connections. Links are closed by whoever opened them. */
  close(): void;
}

export interface DriverOptions {
  readonly connectionName: string;
  readonly responseTimeout: number;
  readonly credentials: ClientSettings['credentials'];
  readonly timers: Timers;
  /** Reports an error on a connection that the driver opened itself. */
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

/** Everything that a client uses of the outside world, so that a simulation can replace it. */
export interface Runtime {
  readonly clock: Clock;
  readonly random: Random;
  readonly openDriver: (options: DriverOptions) => Driver;
  /** Absent where there is nothing for another thread to reach, as with a mock. */
  readonly threads?: Threads;
}
