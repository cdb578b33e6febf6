import type { KeyText } from '../redis/protocol/keys.js';
import type { Operation } from '../redis/protocol/operation.js';
import type { Attempt, AttemptResult, HandOverResult } from './attempt.js';
import type { Line } from './line.js';

export type * from './attempt.js';

/** Something to wait for. It only describes requests: the engine sends them, waits and retries. */
export interface Waitable<Result extends AttemptResult = AttemptResult> {
  readonly name: string;
  /** What it is known by once it is held, if it is. */
  readonly lockId?: string;
  /** Local waiters with the same queue line up behind one attempt. Without one, each is alone. */
  readonly queue: string | undefined;
  /** Whether several can be granted at once. */
  readonly shared: boolean;
  /** How many permits it is, if waiters in one queue can differ in that. */
  readonly size?: number;
  /** Whether to retry with back-off as well, because a release may go unannounced. */
  readonly polls: boolean;
  /** Where to queue in Redis once it is contended. */
  readonly line?: Line | undefined;
  /** Whether every waiter has a place in that line, from its first attempt on. */
  readonly keepsOrder?: boolean;
  /** Whether a holder needs nothing from its grant's answer, and so may start before it has one. */
  readonly mayStartEarly?: boolean;

  newOwner(): string;
  /** The channels on which any message is reason to try again, given the latest result. */
  channels(ticket: string, result: Result): readonly KeyText[];
  /** A silent channel to be on meanwhile, by which a script tells our waiters from outsiders. */
  badge?(): string;
  /** One attempt that never blocks. */
  acquire(attempt: Attempt<Result>): Operation<Result>;
  /** Whether a grant is another's result, which leaves the caller nothing to hold. */
  isAnswer?(grant: Pick<Grant, 'value'>): boolean;
  /** Makes what `owner` holds last `ttl` from now. Gives whether it was still held. */
  renew?(owner: string, ttl: number): Operation<boolean>;
  /** Takes back whatever an attempt by `owner` won. It must be harmless if that was nothing. */
  undo?(owner: string): Operation<unknown>;
  /** For how long `undo` is worth trying, if what an attempt wins outlasts the lease that it asks for. */
  readonly ghostLife?: number;
  /** Tells Redis that the caller has heard of its grant. It may arrive late, or never. */
  confirm?(owner: string, ttl: number): Operation<unknown>;
  /** Clears what `undo` would have needed, once the caller has the grant and no copy can follow. */
  settle?(owner: string): Operation<unknown>;
  /** Gives up what refused attempts left in Redis to keep their place. */
  withdraw?(ticket: string): Operation<unknown>;
  /** Gives up the one place that all of this client's waiters have shared. */
  leaveLine?(): Operation<unknown>;
  /** Releases `holder` and attempts in one step. */
  handOver?(holder: string, attempt: Attempt): Operation<HandOverResult>;
}

/** A successful attempt. */
export interface Grant {
  readonly owner: string;
  readonly value: number;
  /** When the attempt was sent, on the lease clock. */
  readonly sentAt: number;
  /** The lease that was asked for, which counts from then. */
  readonly term: number;
  /** When Redis was last known to have it for this client, on the lease clock. */
  readonly freshAt: number;
  /** For the {@link HandOverPolicy}: when the run of hand-overs that led to it must end, or 0. */
  readonly streakEnd: number;
  /** Whether it was waited for in a line, which its release must then serve. */
  readonly cameByLine?: boolean;
}

/** How a call that may wait ends. Exactly one of these is called, once. */
export interface Outcome<T> {
  /** Why a grant would now be given back, if it would. */
  refusal?(): Error | undefined;
  onGranted(grant: T): void;
  /** It was still taken when the wait ended. */
  onBusy(): void;
  onFailed(error: unknown): void;
}

/** An outcome that resolves with nothing if it stayed busy. */
export function outcomeOf<T>(start: (outcome: Outcome<T>) => void): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    start({ onGranted: resolve, onBusy: () => resolve(undefined), onFailed: reject });
  });
}
