import type { Hold, LockOptions } from '@leasehold/core';
import type { HoldRecord, Mode } from '../history.js';
import type { Observable } from './recorder.js';
import type { Round } from './rounds.js';

/** What a task is given, whatever the primitive. */
export interface Grant {
  readonly hold: Observable;
  readonly mode: Mode;
  /** One for each name that is held. */
  readonly claims: readonly Pick<Hold, 'name' | 'owner' | 'token'>[];
  /** For a permit: the size that its caller declared. */
  readonly size?: number;
  /** For a RedLock: its members' names. */
  readonly votes?: readonly string[];
  /** Must have settled before the hold is relied on. */
  readonly ready?: Promise<void>;
  /** Runs beside the work until `stop`, and is awaited before the release. */
  readonly alongside?: (stop: AbortSignal) => Promise<void>;
  readonly reenter?: (inside: () => void) => Promise<void>;
  readonly handOff?: Hold['handOff'];
}

/** The options of a call, and which name it is for if there is a choice. */
export type Terms = LockOptions & { readonly wait: number; readonly name?: string };

export interface Workload {
  /** How many holds in a hundred are long ones, if not the usual share. */
  readonly percentLong?: number;
  /** Its client's, if not the usual one. */
  readonly watchdogTimeout?: number;
  /** How long to pause after a round, if not as usual. */
  readonly rest?: () => number;
  /** Sets up what Redis must have first, and may have lost since. */
  readonly prepare?: () => Promise<unknown>;
  /** Called at the first line of each hold. */
  readonly onStarted?: (hold: HoldRecord) => void;
  /** Turns a usual round into one of this workload's. */
  readonly vary?: (round: Round) => Round;
  /** Acquires, runs `work` and releases. */
  run(terms: Terms, work: (grant: Grant) => Promise<void>): Promise<void>;
}
