/** How the names of the actions start that grant or prolong a lease, as part of a pattern. */
export const LEASING = 'acquire|claim|renew|update|handOver';
/** The same for those that end one. */
export const LETTING_GO = 'release|handOff';

/** A run of like actions in one of the library's batches. */
export interface Action {
  readonly name: string;
  readonly args: readonly string[];
}

// The action's name, then its keys each, its arguments each, and how many there are.
const HEADER = /^([a-z]+) \d+ (\d+) (\d+)$/i;

/** Takes apart the arguments of an EVAL or EVALSHA. */
export function actionsIn(args: readonly unknown[]): Action[] {
  const words = args.slice(2 + Number(args[1])).map(String);
  const actions: Action[] = [];
  for (let at = 0; at < words.length; at++) {
    const [, name, each, count] = HEADER.exec(words[at] as string) ?? [];
    if (name === undefined) continue;
    const length = Number(each) * Number(count);
    actions.push({ name, args: words.slice(at + 1, at + 1 + length) });
    at += length;
  }
  return actions;
}
