import { constants } from 'node:os';
import { type ErrorCode, LeaseholdError } from '@leasehold/core';
import { warn } from './output.js';

/** From sysexits.h, timeout(1) and the shell, so that they rarely clash with a command's own. */
export const EXIT = {
  ok: 0,
  unhealthy: 1,
  usage: 64,
  notALock: 65,
  unavailable: 69,
  internal: 70,
  busy: 75,
  lost: 76,
  refused: 77,
  overran: 124,
  cannotExecute: 126,
  notFound: 127,
} as const;

const EXIT_BY_CODE: Partial<Record<ErrorCode, number>> = {
  INVALID_ARGUMENT: EXIT.usage,
  KEY_CONFLICT: EXIT.notALock,
  REDIS_UNAVAILABLE: EXIT.unavailable,
  LOCK_TIMEOUT: EXIT.busy,
  LOCK_LOST: EXIT.lost,
  REDIS_REFUSED: EXIT.refused,
};

export function exitCodeOfSignal(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

/** An error that ends the program with a message and an exit code of its own. */
export class Failure extends Error {
  constructor(
    readonly exitCode: number,
    message: string,
  ) {
    super(message);
  }
}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // A failure to reach every address of a host has a code but no message.
  return error.message || String((error as NodeJS.ErrnoException).code ?? error.name);
}

export function hasCode(error: unknown, code: ErrorCode): boolean {
  return error instanceof LeaseholdError && error.code === code;
}

export function exitCodeOf(error: unknown): number {
  if (error instanceof Failure) return error.exitCode;
  return (error instanceof LeaseholdError && EXIT_BY_CODE[error.code]) || EXIT.internal;
}

/** Prints one line, and gives the exit code. */
export function reportFailure(error: unknown): number {
  warn(messageOf(error));
  return exitCodeOf(error);
}
