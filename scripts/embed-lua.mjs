import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './run.mjs';
import { writeIfChanged } from './write-if-changed.mjs';

/** Puts a module beside each `.lua` file, so that the package reads no file when it runs. */
export function embedLua() {
  const folder = join(root, 'packages/core/src');
  for (const file of readdirSync(folder, { recursive: true, encoding: 'utf8' })) {
    if (!file.endsWith('.lua')) continue;
    const withoutComments = readFileSync(join(folder, file), 'utf8').replace(/^ *--.*\n/gm, '');
    writeIfChanged(
      join(folder, `${file}.ts`),
      `export default ${JSON.stringify(withoutComments)};\n`,
    );
  }
}
