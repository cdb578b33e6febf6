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

/** From the holder of the lock to the supervisor. `safeUntil` is by {@link machineClock}. */
export type Order =
  | { type: 'start'; command: readonly string[]; grace: number; safeUntil: number }
  | { type: 'prolong'; safeUntil: number }
  | { type: 'signal'; signal: NodeJS.Signals }
  | { type: 'stop' };

/** How the command ended. */
export interface Ending {
  exitCode: number;
  /** Whether the supervisor had to stop it. */
  stopped: boolean;
  /** The system's code for why it could not be started. */
  startError?: string;
}

/** From the supervisor to the holder of the lock. */
export type Report = { type: 'started'; pid: number } | ({ type: 'ended' } & Ending);
