import { messageOf } from '../failure.js';

/** What one check found. `warn` is a risk, or something that could not be checked. */
export interface Finding {
  readonly check: string;
  readonly status: 'ok' | 'warn' | 'fail';
  readonly message: string;
}

export type Verdict = Omit<Finding, 'check'>;

export const ok = (message: string): Verdict => ({ status: 'ok', message });
export const risk = (message: string): Verdict => ({ status: 'warn', message });
export const fault = (message: string): Verdict => ({ status: 'fail', message });

/** Runs a check, and takes an error for a finding too. */
export async function examine(
  check: string,
  action: () => Promise<Verdict>,
  onError = fault,
): Promise<Finding> {
  return { check, ...(await action().catch((error) => onError(messageOf(error)))) };
}
