// Puts a module beside each `.lua` file, so that the package reads no file when it runs.
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './run.mjs';
import { writeIfChanged } from './write-if-changed.mjs';

const folder = join(root, 'packages/core/src');
const files = readdirSync(folder, { recursive: true, encoding: 'utf8' });
for (const file of files) {
  // A module that outlived its script would still compile here, and nowhere else.
  if (file.endsWith('.lua.ts') && !files.includes(file.slice(0, -3))) rmSync(join(folder, file));
  if (!file.endsWith('.lua')) continue;
  const withoutComments = readFileSync(join(folder, file), 'utf8').replace(/^ *--.*\n/gm, '');
  writeIfChanged(
    join(folder, `${file}.ts`),
    `export default ${JSON.stringify(withoutComments)};\n`,
  );
}
