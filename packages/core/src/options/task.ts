import { checkFixedLease, invalid, mustBe } from './checks.js';

const LONGEST_NOTE = 1024;

export const TASK_OPTIONS = ['maxStall', 'maxHold', 'note'] as const;

/** What a call says of the work that it will do. A time of 0 is none. */
export interface Task {
  readonly maxStall: number;
  readonly maxHold: number;
  readonly note: string | undefined;
}

export const NO_TASK: Task = { maxStall: 0, maxHold: 0, note: undefined };

function checkNote(note: unknown, name: string): string | undefined {
  if (note === undefined || note === '') return undefined;
  if (typeof note !== 'string') mustBe('note', 'a string', note, name);
  const size = Buffer.byteLength(note);
  if (size <= LONGEST_NOTE) return note;
  throw invalid(`note must be at most ${LONGEST_NOTE} bytes, but has ${size}. Shorten it.`, name);
}

export function checkTask(
  { maxStall, maxHold, note }: Partial<Record<keyof Task, unknown>>,
  lease: number,
  name: string,
): Task {
  if (maxStall === undefined && maxHold === undefined && note === undefined) return NO_TASK;
  if (maxStall !== undefined && lease > 0) {
    throw invalid('maxStall is for a hold that the watchdog renews. Leave out lease.', name);
  }
  return {
    maxStall: maxStall === undefined ? 0 : checkFixedLease(maxStall, 'maxStall', name),
    maxHold: maxHold === undefined ? 0 : checkFixedLease(maxHold, 'maxHold', name),
    note: checkNote(note, name),
  };
}

/** An `extend` that resolved would promise more than `maxHold` allows. */
export function checkWithinLimit(name: string, extension: number, left: number): void {
  if (extension <= left) return;
  const message = `ms must be at most the ${Math.floor(left)} that maxHold leaves, but is ${extension}.`;
  throw invalid(message, name);
}
