import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { assemble } from './assemble.mjs';
import { embedLua } from './embed-lua.mjs';
import { root, run } from './run.mjs';

/** @param {string[]} folders */
function compile(...folders) {
  const projects = folders.filter((folder) => existsSync(join(root, folder, 'tsconfig.json')));
  run(process.execPath, 'node_modules/typescript/bin/tsc', '--build', ...projects);
}

const packages = readdirSync(join(root, 'packages')).map((name) => `packages/${name}`);

embedLua();
compile(...packages);
assemble();
// The examples import `leasehold` as a user would, so they come after it is assembled.
if (!process.argv.includes('--package-only'))
  compile('benchmarks', 'chaos', 'simulation', 'examples');
