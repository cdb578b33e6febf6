/** Milliseconds on a monotonic clock that every process of the machine shares. */
export function machineClock(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

/** The signals that are passed on to the command. */
export const FORWARDED = [
  'SIGHUP',
  'SIGINT',
  'SIGQUIT',
  'SIGTERM',
  'SIGUSR1',
  'SIGUSR2',
  'SIGWINCH',
] as const;

/** What the supervisor is to run. Its points in time are by {@link machineClock}. */
export interface Job {
  readonly command: readonly string[];
  /** Open in the supervisor, and to be open in the command at the same numbers. */
  readonly descriptors: readonly number[];
  /** Until when the hold is certain. */
  readonly safeUntil: number;
  /** From SIGTERM to SIGKILL, when the hold is in danger. */
  readonly grace: number;
  /** When it is stopped although the hold stands, and how long SIGKILL then waits. */
  readonly limit?: { readonly at: number; readonly grace: number };
}

/** From the holder of the lock to the supervisor. */
export type Order =
  | { type: 'start'; job: Job }
  | { type: 'prolong'; safeUntil: number }
  | { type: 'signal'; signal: NodeJS.Signals }
  | { type: 'stop' };

/** How the command ended. */
export interface Ending {
  exitCode: number;
  /** Whether the supervisor had to stop it because the hold was in danger. */
  stopped: boolean;
  /** Whether it was still running at its limit. */
  overran?: boolean;
  /** The system's code for why it could not be started. */
  startError?: string;
}

/** From the supervisor to the holder of the lock. */
export type Report = { type: 'started'; pid: number } | ({ type: 'ended' } & Ending);
