import { isRenamable, type Token } from './tokens.js';

/** What the product calls each name of a pattern. The keys come from `keyOf`. */
export type Names = ReadonlyMap<string, string>;

export interface Match {
  /** The index of its first token. */
  readonly at: number;
  readonly names: Names;
}

export const keyOf = ({ shape, text }: Token): string => `${shape} ${text}`;

/** Pairs the names of two runs of tokens of one shape, unless a name would have two partners. */
function pairNames(pattern: readonly Token[], code: readonly Token[]): Names | undefined {
  const names = new Map<string, string>();
  const taken = new Set<string>();
  for (const [index, wanted] of pattern.entries()) {
    if (!isRenamable(wanted)) continue;
    const found = code[index] as Token;
    const known = names.get(keyOf(wanted));
    if (known === undefined ? taken.has(keyOf(found)) : known !== found.text) return undefined;
    names.set(keyOf(wanted), found.text);
    taken.add(keyOf(found));
  }
  return names;
}

/** Finds every place where the code is the pattern, apart from the choice of names. */
export function matchesOf(pattern: readonly Token[], code: readonly Token[]): Match[] {
  const matches: Match[] = [];
  for (let at = 0; at + pattern.length <= code.length; at++) {
    if (!pattern.every(({ shape }, index) => shape === code[at + index]?.shape)) continue;
    const names = pairNames(pattern, code.slice(at, at + pattern.length));
    if (names !== undefined) matches.push({ at, names });
  }
  return matches;
}
