import { plain, type Reply } from '../redis/reply.js';
import type { Request } from '../redis/request.js';

const HEADER = /^([a-zA-Z]+) (\d+) (\d+) (\d+)$/;

export interface Action {
  readonly action: string;
  /** Its first key. */
  readonly name: string;
  readonly keys: readonly string[];
  readonly args: readonly string[];
}

const parsed = new WeakMap<Request, readonly Action[]>();

/** The actions in one of the product's script calls. Core's batch.lua gives the encoding. */
export function actionsOf(request: Request): readonly Action[] {
  let actions = parsed.get(request);
  if (actions === undefined) parsed.set(request, (actions = parse(request.words)));
  return actions;
}

function parse([command, , keyCount, ...rest]: readonly string[]): Action[] {
  if (command !== 'eval' && command !== 'evalsha') return [];
  const allKeys = rest.splice(0, Number(keyCount));
  const actions = [];
  while (rest.length > 0) {
    const [, action = '', keysEach, argsEach, repeats = 0] = HEADER.exec(rest.shift() ?? '') ?? [];
    for (let left = Number(repeats); left > 0; left--) {
      const keys = allKeys.splice(0, Number(keysEach));
      actions.push({ action, name: keys[0] ?? '', keys, args: rest.splice(0, Number(argsEach)) });
    }
  }
  return actions;
}

/** Whether it asks for something that may be taken. */
export function isAttempt({ action }: Action): boolean {
  return /^(acquire|handOver|claim$|pass$)/.test(action);
}

/** Whether an attempt in line says this of its waiter. Core's line.lua lists the words. */
function says(word: string, attempt: Action): boolean {
  const isInLine = isAttempt(attempt) && attempt.action.endsWith('InLine');
  return isInLine && (attempt.args[4] as string).split(' ').includes(word);
}

/** Whether an attempt in line says that its caller will wait. */
export const isStaying = (action: Action): boolean => says('waits', action);

/** Whether a hand-over is to a waiter that stands in line, and so takes its turn like any other. */
export const takesItsTurn = (action: Action): boolean =>
  says('placed', action) && !says('next', action);

/** Whose place in line an attempt takes or keeps, and the whole lease that it asks for. */
export function placeIn(action: Action): { owner: string; lease: number } | undefined {
  const [, , owner = '', lease] = action.args;
  return says('joins', action) ? { owner, lease: Number(lease) } : undefined;
}

/** The owner to whom a message grants the lock, if it is the message of a direct grant. */
export function grantedOwner(channel: string, message: string): string | undefined {
  return channel.startsWith('leasehold_waiting')
    ? /^(\S+) [1-9]\d*$/.exec(message)?.[1]
    : undefined;
}

/** The place that a message tells to attempt, if it does. */
export function calledOwner(channel: string, message: string): string | undefined {
  return channel.startsWith('leasehold_waiting') ? /^(\S+) 0$/.exec(message)?.[1] : undefined;
}

export function describeRequest(request: Request): string {
  const [command, script, ...rest] = request.words;
  const actions = actionsOf(request).map(({ action, name, args }) => {
    const telling = args.filter((arg) => !/^(redisson_|leasehold_|\{)/.test(arg));
    return `${action}(${[name, ...telling].join(', ')})`;
  });
  if (actions.length > 0) return actions.join(' ');
  return (command === 'eval' ? [command, ...rest] : [command, script, ...rest]).join(' ').trim();
}

export function describeExchange(request: Request, reply: Reply): string {
  return `${describeRequest(request)} -> ${JSON.stringify(plain(reply))}`;
}
