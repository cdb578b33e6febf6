import { Alarm } from './scheduler.js';

/** What became of one try to renew. Only `gone` is a loss: after a failure the lease may stand. */
export type Renewal =
  | { outcome: 'renewed'; sentAt: number }
  | { outcome: 'reasserted'; sentAt: number }
  | { outcome: 'gone' }
  | { outcome: 'failed'; error: unknown };

/** Why a lease ended. `lateBy` is how long ago the watchdog's timer should have run. */
export type Loss =
  { reason: 'gone' } | { reason: 'limit' } | { reason: 'expired'; lateBy: number; cause: unknown };

/** Another thread's renewals of a lease, each for the watchdog's duration. */
export interface Cover {
  /** When the latest that succeeded was sent, on the lease clock. */
  readonly renewedAt: number;
  readonly isGone: boolean;
  end(): void;
}

/** Something granted for a time. A {@link Watchdog} maintains the fields. */
export abstract class Lease extends Alarm {
  /** When the lease stops being trustworthy, on the lease clock. */
  deadline = -Infinity;
  /** Requests sent before this time extend no deadline: the lease may have been shortened since. */
  staleBefore = -Infinity;
  /** When it ends however often it is renewed. */
  limit = Infinity;
  cover: Cover | undefined = undefined;
  watched = false;
  renewAt = Infinity;
  renewed = false;
  /** How long each renewal asks for. */
  term = 0;
  /**
   * Whether `renew` is called for a fixed lease too, to restore it if another holder cut it short.
   */
  reasserted = false;
  renewing = false;
  failures = 0;
  lastFailure: unknown;

  /** Tries once to make the lease last `duration` from now, and reports within `timeout`. */
  abstract renew(duration: number, timeout: number, report: (renewal: Renewal) => void): void;

  /** Called at most once, when the lease can no longer be trusted. It must not throw. */
  abstract onLost(loss: Loss): void;
}

/**
 * Until when a grant can be trusted. It counts from when the request was sent, since the grantor
 * may have started its clock at once, and stops short to allow for clock drift and a late timer.
 */
export function trustedUntil(sentAt: number, duration: number): number {
  const drift = duration / 100 + 2;
  const timerSlack = Math.min(duration / 20, 20);
  return sentAt + duration - drift - timerSlack;
}
