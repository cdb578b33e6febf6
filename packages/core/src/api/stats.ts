/** What one client holds and waits for at one moment. Ages are milliseconds, and 0 if there is none. */
export interface ClientStats {
  /** How many holds it has: locks, calls' permits, terms and running flights. A re-entry adds none, nor does a counted permit or a bare token. */
  readonly held: number;
  /** How many of its calls are waiting, for anything. */
  readonly waiting: number;
  /** The age of the oldest hold, leaving out a leader's, which is meant to last. */
  readonly oldestHold: number;
  /** The age of the oldest wait, leaving out a candidate's. */
  readonly oldestWait: number;
}
