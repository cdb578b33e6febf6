import { checkFixedLease, invalid, mustBe } from './checks.js';

const LONGEST_NOTE = 1024;

export const TASK_OPTIONS = ['maxStall', 'maxHold', 'note'] as const;

/** What a call says of the work that it will do. */
export interface Task {
  /** Undefined leaves it to the client, and 0 turns the worker thread off. */
  readonly maxStall: number | undefined;
  /** 0 means no limit. */
  readonly maxHold: number;
  readonly note: string | undefined;
}

export const NO_TASK: Task = { maxStall: undefined, maxHold: 0, note: undefined };

function checkNote(note: unknown, name: string): string | undefined {
  if (note === undefined || note === '') return undefined;
  if (typeof note !== 'string') mustBe('note', 'a string', note, name);
  const size = Buffer.byteLength(note);
  if (size <= LONGEST_NOTE) return note;
  throw invalid(`note must be at most ${LONGEST_NOTE} bytes, but has ${size}. Shorten it.`, name);
}

/** 0 turns the worker thread off, and `Infinity` sets no limit. */
export function checkMaxStall(value: unknown, name?: string): number | undefined {
  if (value === undefined || value === 0 || value === Infinity) return value;
  return checkFixedLease(value, 'maxStall', name);
}

export function checkTask(
  { maxStall, maxHold, note }: Partial<Record<keyof Task, unknown>>,
  lease: number,
  name: string,
): Task {
  if (maxStall === undefined && maxHold === undefined && note === undefined) return NO_TASK;
  const stall = checkMaxStall(maxStall, name);
  if (stall && lease > 0) {
    throw invalid('maxStall is for a hold that the watchdog renews. Leave out lease.', name);
  }
  return {
    maxStall: stall,
    maxHold: maxHold === undefined ? 0 : checkFixedLease(maxHold, 'maxHold', name),
    note: checkNote(note, name),
  };
}

/** Refuses an `extend` past `maxHold`, which would promise time that the hold will not get. */
export function checkWithinLimit(name: string, extension: number, left: number): void {
  if (extension <= left) return;
  const message = `ms must be at most the ${Math.floor(left)} that maxHold leaves, but is ${extension}.`;
  throw invalid(message, name);
}
