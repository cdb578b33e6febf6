import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type Language, type Token, tokenize } from './tokens.js';

const PACKAGES = ['@leasehold/core', '@leasehold/watchdog', '@leasehold/pubsub'];

/** A compiled module. */
export interface Module {
  readonly file: string;
  readonly text: string;
}

/** The JavaScript of a module, or a Lua script that a module holds as a string. */
export interface Code {
  readonly file: string;
  readonly text: string;
  readonly tokens: readonly Token[];
  /** Gives the whole module, with other code in the place of this. */
  readonly replacedBy: (text: string) => Module;
}

/** Reads the product's modules. It goes by the sources, since a build leaves old output behind. */
export function readProduct(): Module[] {
  const paths = [dirname(require.resolve('@leasehold/core'))];
  return PACKAGES.flatMap((name) => {
    const dist = dirname(require.resolve(name, { paths }));
    return readdirSync(join(dist, '../src'), { recursive: true, encoding: 'utf8' })
      .filter((source) => /(?<!\.d)\.ts$/.test(source))
      .map((source) => join(dist, source.replace(/ts$/, 'js')))
      .map((file) => ({ file, text: readFileSync(file, 'utf8') }));
  });
}

function javaScriptOf({ file, text }: Module): Code {
  const replacedBy = (other: string): Module => ({ file, text: other });
  return { file, text, tokens: tokenize(text, 'js'), replacedBy };
}

function scriptsOf({ file, text }: Module): Code[] {
  return tokenize(text, 'js')
    .filter((token) => token.text.startsWith('"'))
    .map(({ text: literal, start, end }) => {
      const script = JSON.parse(literal) as string;
      const replacedBy = (other: string): Module => ({
        file,
        text: text.slice(0, start) + JSON.stringify(other) + text.slice(end),
      });
      return { file, text: script, tokens: tokenize(script, 'lua'), replacedBy };
    });
}

const tokenized = new WeakMap<Module, Code[]>();

/** All the code in one language that some modules have. */
export function codeIn(modules: readonly Module[], language: Language): Code[] {
  return modules
    .filter(({ file }) => file.endsWith('.lua.js') === (language === 'lua'))
    .flatMap((module) => {
      const code =
        tokenized.get(module) ?? (language === 'lua' ? scriptsOf(module) : [javaScriptOf(module)]);
      tokenized.set(module, code);
      return code;
    });
}
