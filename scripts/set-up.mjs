// Installs and builds what is missing. It runs on a fresh clone, so it has no dependencies.
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { root, run } from './run.mjs';

/** @param {string} path */
const changedAt = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** @param {string[]} args */
const npm = (...args) => run(process.execPath, String(process.env.npm_execpath), ...args);

if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
  console.log('Installing dependencies…');
  npm('ci', '--ignore-scripts', '--include=dev');
}
if (changedAt('examples/dist') === 0) console.log('Building…');
npm('run', '--silent', 'build');
