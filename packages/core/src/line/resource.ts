import type { Keys, KeyText } from '../redis/protocol/keys.js';
import type { Operation } from '../redis/protocol/operation.js';
import type { Line } from './line.js';
import type { Attempt, AttemptResult } from './results.js';

/** Something to wait for. It only describes requests: the engine sends them, waits and retries. */
export interface Resource {
  readonly name: string;
  readonly keys: Keys;
  /** Whether it is waited for and held for as long as a process lives. */
  readonly isElection?: boolean;
  /** What it is known by once it is held, if it is. */
  readonly lockId?: string;
  /** Local waiters with the same queue line up behind one attempt. Without one, each is alone. */
  readonly queue?: string | undefined;
  /** Whether several can be granted at once. */
  readonly shared: boolean;
  /** Whether to retry with back-off as well, because a release may go unannounced. */
  readonly polls?: boolean | undefined;
  /** Where its waiters take turns with those of other clients. */
  readonly line?: Line | undefined;

  /** Makes an owner, if that is not the usual `<client id>:<number>`. */
  newOwner?(): string;
  /** The channels on which any message is reason to try again. */
  channels(): readonly KeyText[];
  /** One attempt that never blocks, by a waiter with no place. Without this, `line` makes it. */
  acquire?(attempt: Attempt): Operation<AttemptResult>;
  /** Makes what `owner` holds last `ttl` from now. Gives whether it was still held. */
  renew?(owner: string, ttl: number): Operation<boolean>;
  /** Takes back whatever an attempt by `owner` won. It must be harmless if that was nothing. */
  undo?(owner: string): Operation<unknown>;
  /** For how long `undo` is worth trying, if what an attempt wins outlasts the lease that it asks for. */
  readonly undoPatience?: number;
}

/** A successful attempt. */
export interface Grant {
  readonly owner: string;
  readonly value: number;
  /** Whether it is another's result, which leaves the caller nothing to hold. */
  readonly isAnswer?: boolean | undefined;
  /** When the attempt was sent, on the lease clock. */
  readonly sentAt: number;
  /** The lease that was asked for, which counts from then. */
  readonly term: number;
  /** When Redis was last known to have it for this client, on the lease clock. */
  readonly freshAt: number;
  /** When the streak of hand-overs that led to it must end, or 0. */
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
