import type { Held } from './held.js';

/** One run of a single flight's function that has returned a result. */
export interface FlightRun {
  readonly held: Held;
  readonly keep: number;
  /** No other run returns the same text. */
  readonly result: string;
  readonly returnedAt: number;
  /** Whether its hold was still valid when it returned. If not, the result must not be shared. */
  readonly wasValid: boolean;
}
