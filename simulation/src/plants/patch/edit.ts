import { keyOf, type Match, matchesOf, type Names } from './match.js';
import { type Code, codeIn, type Module } from './product.js';
import { isRenamable, type Language, MEMBER, type Token, tokenize } from './tokens.js';

/**
 * A change to the product that names no file. Its code is found by shape, so it still applies once
 * files have moved, or names, comments and whitespace have changed.
 */
export interface Edit {
  /** The default is `js`. */
  readonly language?: Language;
  /** The code to change, with the part to replace between « and ». It must fit exactly one place. */
  readonly find: string;
  /** What replaces that part. A name of its own starts with `$`, or in Lua with `_`. */
  readonly by: string;
  /** Other code of the same module, quoted only so that `by` can use its names. */
  readonly borrow?: readonly string[];
}

const isBuiltIn = ({ shape, text }: Token): boolean =>
  shape === MEMBER && [Array, Map, Promise, Set].some(({ prototype }) => text in prototype);

function onlyMatch(pattern: string, language: Language, among: readonly Code[]): Match & Code {
  const tokens = tokenize(pattern, language);
  const matches = among.flatMap((code) =>
    matchesOf(tokens, code.tokens).map((match) => ({ ...code, ...match })),
  );
  if (matches.length === 1) return matches[0] as Match & Code;
  const files = [...new Set(matches.map(({ file }) => `\n  ${file}`))].slice(0, 5).join('');
  throw new Error(`\`${pattern}\` fits ${matches.length} places, and must fit one.${files}`);
}

function translate(token: Token, names: Names): string {
  if (!isRenamable(token) || /^[$_]/.test(token.text)) return token.text;
  const name = names.get(keyOf(token)) ?? (isBuiltIn(token) ? token.text : undefined);
  if (name !== undefined) return name;
  throw new Error(`\`by\` uses \`${token.text}\`, which neither \`find\` nor \`borrow\` has.`);
}

/** Gives the one module that an edit changes, as changed. Throws if the edit does not fit. */
export function applyEdit(edit: Edit, product: readonly Module[]): Module {
  const { language = 'js', find, by, borrow = [] } = edit;
  const [, before = '', old, after = ''] = /^([^«»]*)«([^«»]+)»([^«»]*)$/.exec(find) ?? [];
  if (old === undefined) throw new Error('`find` must mark one part with « and ».');
  const pattern = before + old + after;
  const place = onlyMatch(pattern, language, codeIn(product, language));
  const borrowed = borrow.flatMap((other) => [...onlyMatch(other, language, [place]).names]);
  const names = new Map([...borrowed, ...place.names]);

  const marked = tokenize(pattern, language).flatMap(({ start }, index) =>
    start >= before.length && start < before.length + old.length
      ? (place.tokens[place.at + index] as Token)
      : [],
  );
  const [first, last] = [marked[0], marked.at(-1)];
  if (!first || !last) throw new Error('`find` has no code between « and ».');
  // What comes before the new code decides whether its first name is a member.
  const replacement = tokenize(`${before} ${by}`, language)
    .filter(({ start }) => start > before.length)
    .map((token) => translate(token, names));
  const { text } = place;
  return place.replacedBy(
    [text.slice(0, first.start), ...replacement, text.slice(last.end)].join(' '),
  );
}
