import { CommandError, type Reply } from '../reply.js';
import type { Store } from '../store.js';

/** What a command can reach of its server. */
export interface Host {
  readonly store: Store;
  readonly version: string;
  info(section: string | undefined): Reply;
  /** Returns how many heard it. */
  publish(channel: string, message: string): number;
  subscribersOf(channel: string): number;
  sample<T>(choices: readonly T[], count: number): T[];
}

type Run = (host: Host, ...args: string[]) => Reply;

export interface Command {
  /** Whether a replica refuses it. */
  readonly isWrite: boolean;
  readonly run: Run;
}

export const reads = (run: Run): Command => ({ isWrite: false, run });
export const writes = (run: Run): Command => ({ isWrite: true, run });

export function integer(text: string | undefined): number {
  if (text !== undefined && /^(0|-?[1-9]\d*)$/.test(text)) return Number(text);
  throw new CommandError('ERR value is not an integer or out of range');
}

export function pairs(words: readonly string[]): [string, string][] {
  return words.flatMap((word, index) => (index % 2 ? [] : [[word, words[index + 1] as string]]));
}

/** How many of `items` an action succeeds for. */
export function count<T>(items: readonly T[], action: (item: T) => boolean): number {
  return items.filter(action).length;
}
