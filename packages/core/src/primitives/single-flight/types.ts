import type { Hold, QueueOptions, TaskOptions } from '../../api/locks.js';
import type { AsJson } from './as-json.js';

export type { AsJson, NotJson } from './as-json.js';

/** The options of one call of a single flight. Times are milliseconds. */
export interface SingleFlightOptions extends TaskOptions, QueueOptions {
  /** If this call runs, for how long later callers get its result too. The default is 0. */
  keep?: number;
  /** How long to wait for another's run; 0 or less is one attempt. Absent, there is no limit. */
  wait?: number;
  /** Ends the wait at once, with the signal's reason. It has no effect once `fn` runs. */
  signal?: AbortSignal;
}

/** Work that one caller does for all who ask meanwhile, in any process. Safe to share. */
export interface SingleFlight {
  /** The name, without any key prefix. */
  readonly name: string;
  /**
   * Runs `fn`, or gives the result of the caller that is running its own. Every caller gets a copy,
   * made through at most 1 MiB of JSON. If `fn` throws, only its caller fails, and the next one runs.
   */
  run<T>(fn: (hold: Hold) => T, options?: SingleFlightOptions): Promise<AsJson<Awaited<T>>>;
  /**
   * Drops the kept result, and keeps a run that has begun from storing one: no call that is made
   * once this has resolved gets either. Calls that were already waiting still do. Says whether there
   * was such a result or run.
   */
  forget(): Promise<boolean>;
}
