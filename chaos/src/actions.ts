/** How the names of the actions start that grant or prolong a lease, as part of a pattern. */
export const LEASING = 'acquire|claim|renew|update|handOver|swap|extend|join';
/** How the names of the actions start that end a lease. */
export const LETTING_GO = 'release|handOff|land|abandon';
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
  // Anything else that a single flight answers is a refusal or another's result.
  if (name === 'join') return answer === 0;
  const first: unknown = Array.isArray(answer) ? answer[0] : answer;
  return typeof first === 'number' && first >= 0;
}

// "<owner> <lease>", in a request to wait and in the message that grants.
const PLACE = /^(\S+) (\d+)$/;
const WAITS_IN_LINE = /^(acquireIn|handOverIn|follow|lead$)/;

export function readPlace(text: string): { owner: string; term: number } | undefined {
  const [, owner, term] = PLACE.exec(text) ?? [];
  return owner === undefined ? undefined : { owner, term: Number(term) };
}

/** The owner for which an action asks for a place in line, if it does. */
export function waiterIn({ name, args }: Action): string | undefined {
  if (!WAITS_IN_LINE.test(name)) return undefined;
  return args.map(readPlace).findLast((place) => place !== undefined)?.owner;
}

/** Whether an action asks for a lease for this owner. */
export function isFor(action: Action, owner: string): boolean {
  const { name, args } = action;
  // A swap's last two arguments are the successor and the lease. The owners before them give the
  // lock up.
  if (name === 'swap') return args.at(-2) === owner;
  // In a relay, the worker thread names every owner that Redis may have.
  if (name === 'renew' && args[0]?.split(' ').includes(owner)) return true;
  const waiter = waiterIn(action);
  return waiter ? waiter === owner : args.includes(owner) || args.includes(`${owner}:write`);
}
