import type { Process } from '../world/process.js';
import type { Resource } from './resource.js';

/** One flow of work. Its holds may overlap, since that is re-entry. */
export interface Thread {
  readonly name: string;
  readonly process: Process;
}

export interface Call {
  readonly thread: Thread;
  /** For messages, such as `lock(order, wait 50)`. */
  readonly label: string;
  readonly resources: readonly Resource[];
  readonly startedAt: number;
  readonly wait: number;
  /** How much it asks for, or 0 if it is no attempt to acquire. */
  readonly weight: number;
  readonly signal?: AbortSignal | undefined;
  /** Whether it may have to wait for a branch of its own thread, of which Redis knows nothing. */
  readonly isBranch?: boolean;
  /** A fixed lease, if it asks for one. */
  readonly lease?: number | undefined;
  readonly maxStall?: number | undefined;
  readonly minHold?: number | undefined;
  readonly maxHold?: number | undefined;
  /** Whether it has a `maxStall` that was asked for, and a crash has left no worker to keep it. */
  readonly lacksWorker?: () => boolean;
  /** The ticket that it claims. */
  readonly ticket?: Ticket | undefined;
}

/** What a `handOff` has given. */
export interface Ticket {
  readonly text: string;
  /** The owner that has the lock meanwhile. */
  readonly bearer: string;
  readonly life: number;
  /** When `handOff` was called, and when it resolved. */
  readonly askedAt: number;
  readonly givenAt: number;
  /** How many calls have tried to claim it. */
  attempts: number;
}

export type Outcome = 'done' | 'busy' | { readonly error: unknown };

export function codeOf(error: unknown): unknown {
  return error instanceof Error && 'code' in error ? error.code : undefined;
}

export function nameOf({ thread, label }: Pick<Call, 'thread' | 'label'>): string {
  return `${thread.name}'s ${label}`;
}
