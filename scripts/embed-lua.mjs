import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { root } from './run.mjs';
import { writeIfChanged } from './write-if-changed.mjs';

/** Turns the `.lua` files into one module, so that the package reads no file when it runs. */
export function embedLua() {
  const folder = join(root, 'packages/core/lua');
  const files = readdirSync(folder).filter((file) => file.endsWith('.lua'));
  const sources = Object.fromEntries(
    files.sort().map((file) => {
      const withoutComments = readFileSync(join(folder, file), 'utf8').replace(/^ *--.*\n/gm, '');
      return [basename(file, '.lua'), withoutComments];
    }),
  );
  writeIfChanged(
    join(root, 'packages/core/src/generated/lua.ts'),
    `export const lua = ${JSON.stringify(sources, null, 2)};\n`,
  );
}
