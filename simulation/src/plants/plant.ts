import { readFileSync } from 'node:fs';
import { type Plant, PLANTS } from './catalogue.js';

interface Compiling {
  _compile(text: string, file: string): void;
}

/** Has one module of the product load with a bug in it. Nothing on disk changes. */
export function plant(name: string, { module, replace, by } = PLANTS[name] as Plant): void {
  const file = require.resolve(`@leasehold/${module}`);
  const parts = readFileSync(file, 'utf8').split(replace);
  if (parts.length !== 2) {
    const found = `${parts.length - 1} times rather than once`;
    throw new Error(`Cannot plant ${name}: ${module} has ${JSON.stringify(replace)} ${found}.`);
  }
  if (file in require.cache) throw new Error(`Cannot plant ${name}: ${module} is loaded already.`);
  // Node 20 has no other hook for CommonJS.
  const load = require.extensions['.js'];
  require.extensions['.js'] = (loading, path) => {
    if (path === file) (loading as unknown as Compiling)._compile(parts.join(by), path);
    else load(loading, path);
  };
}
