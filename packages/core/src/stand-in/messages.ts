// What a client and its worker thread say to each other.
import type { ErrorCode } from '../api/errors.js';
import type { Credentials } from '../api/settings.js';
import type { Holder } from '../engine/hold/leasable.js';
import type { Identity } from '../inspection/script.js';
import type { Settings } from '../options/settings.js';
import type { ScriptParts } from '../protocol/script.js';

/** One lease to renew. Times count from the stamp in `state`, and are then replaced by each renewal's. */
export interface Job {
  readonly id: number;
  readonly state: SharedArrayBuffer;
  readonly postedAt: SharedArrayBuffer;
  readonly maxStall: number;
  readonly renewIn: number;
  /** When its `maxHold` is over. */
  readonly endIn: number;
  readonly renewal: {
    script: number;
    action: string;
    name: string;
    keys: string[];
    args: string[];
  };
  /** What to put on record if the main thread cannot. */
  readonly holder: Holder | undefined;
}

export type ToWorker =
  | {
      type: 'setUp';
      client: Identity;
      settings: Omit<Settings, 'credentials'>;
      hasCredentials: boolean;
      /** Stamped whenever the main thread's loop runs. */
      pulse: SharedArrayBuffer;
    }
  | { type: 'connect'; name: string; key: string }
  | { type: 'script'; id: number; parts: ScriptParts }
  | { type: 'cover'; job: Job }
  | { type: 'end'; id: number }
  | { type: 'login'; login: Credentials | undefined; failure: string };

export type FromWorker =
  | { type: 'connected' }
  /** Its password no longer works. */
  | { type: 'refused'; message: string }
  | { type: 'unreachable'; code: ErrorCode; message: string }
  | { type: 'login' };
