/** How the names of the actions start that grant or prolong a lease, as part of a pattern. */
export const LEASING = 'acquire|claim|renew|update|handOver|swap|extend';
/** How the names of the actions start that end a lease. */
export const LETTING_GO = 'release|leave|handOff|land';
/** How the names of the actions start that change a semaphore or a latch. */
export const COUNTING = 'add|countDown|trySet';

/** One action of one of the library's batches. */
export interface Action {
  readonly name: string;
  /** Its first key, which is the lock's. */
  readonly key: string;
  /** The key that keeps its answer for any later copy, if it has one. */
  readonly receipt?: string;
  readonly args: readonly string[];
}

export interface DirectGrant {
  readonly owner: string;
  readonly term: number;
}

// The name of a run of like actions, then their keys each, their arguments each, and how many.
const HEADER = /^([a-z]+) (\d+) (\d+) (\d+)$/i;

/** Takes apart the arguments of an EVAL or EVALSHA. The reply has one answer for each action. */
export function actionsIn(args: readonly unknown[]): Action[] {
  const words = args.slice(2).map(String);
  const keys = words.splice(0, Number(args[1]));
  const actions: Action[] = [];
  while (words.length > 0) {
    const [, name, keysEach, each, count] = HEADER.exec(words.shift() as string) ?? [];
    for (let left = Number(count); name !== undefined && left > 0; left--) {
      const [key = '', ...others] = keys.splice(0, Number(keysEach));
      const receipt = others.find((other) => other.startsWith('leasehold_receipt'));
      actions.push({ name, key, receipt, args: words.splice(0, Number(each)) });
    }
  }
  return actions;
}

/** Whether an answer grants or confirms. A refusal is below zero, and an error is text. */
export function isYes({ name }: Action, answer: unknown): boolean {
  if (name === 'extend') return answer === 1;
  const [first, second] = [answer].flat();
  // Text in second place comes with a single flight's shared result, which is nothing to hold.
  return typeof first === 'number' && first >= 0 && typeof second !== 'string';
}

/** The owner for which an action attempts in line, if it does. Core's line.lua has the arguments. */
export function waiterIn({ name, args }: Action): string | undefined {
  return /^(acquire|handOver)InLine$/.test(name) ? args[2] : undefined;
}

/** Whether an attempt in line asks for a place, should it be refused. */
export function joins({ args: [, , , , standing = ''] }: Action): boolean {
  return standing.split(' ').includes('joins');
}

/** The owner that a swap gives the lock to. Those before it in the arguments give the lock up. */
export function successorIn({ name, args }: Action): string | undefined {
  return name === 'swap' ? args[3] : undefined;
}

/** Reads the message of a direct grant. One with a lease of 0 only tells its waiter to attempt. */
export function grantIn(channel: string, message: string): DirectGrant | undefined {
  const [, owner, term] = /^(\S+) ([1-9]\d*)$/.exec(message) ?? [];
  if (owner === undefined || !channel.startsWith('leasehold_waiting')) return undefined;
  return { owner, term: Number(term) };
}

/** Whether an action asks for a lease for this owner. */
export function isFor(action: Action, owner: string): boolean {
  const { name, args } = action;
  // In a relay, the worker thread names every owner that Redis may have.
  if (name === 'renew' && args[0]?.split(' ').includes(owner)) return true;
  const asker = successorIn(action) ?? waiterIn(action);
  return asker ? asker === owner : args.includes(owner) || args.includes(`${owner}:write`);
}
