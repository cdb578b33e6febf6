// Puts a module beside each `.lua` file, so that the package reads no file when it runs. It exports
// the texts of the files that this one names in `-- @include` lines, each once, and then its own.
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './run.mjs';
import { writeIfChanged } from './write-if-changed.mjs';

/** @param {string} lua */
function moduleOf(lua) {
  const includes = [...lua.matchAll(/^-- @include (\S+)$/gm)].map(([, path]) => path);
  const imports = includes.map((path, index) => `import part${index} from './${path}.js';\n`);
  const withoutComments = JSON.stringify(lua.replace(/^ *--.*\n/gm, ''));
  const parts = [...includes.map((_, index) => `...part${index}`), withoutComments];
  return `${imports.join('')}export default [...new Set([${parts.join(', ')}])] as readonly string[];\n`;
}

const folder = join(root, 'packages/core/src');
const files = readdirSync(folder, { recursive: true, encoding: 'utf8' });
for (const file of files) {
  // A module that outlived its script would still compile here, and nowhere else.
  if (file.endsWith('.lua.ts') && !files.includes(file.slice(0, -3))) rmSync(join(folder, file));
  if (!file.endsWith('.lua')) continue;
  writeIfChanged(join(folder, `${file}.ts`), moduleOf(readFileSync(join(folder, file), 'utf8')));
}
