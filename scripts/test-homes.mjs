// Runs the packed package in other runtimes and bundlers, on Valkey 9. Arguments go to mocha.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { install } from './conda.mjs';
import { root } from './run.mjs';

const env = {
  ...process.env,
  REDIS_SERVER: join(install('valkey-server=9'), 'valkey-server'),
  NEWEST_NODE: join(install('nodejs=26'), 'node'),
  NEXT_TELEMETRY_DISABLED: '1',
  DENO_NO_UPDATE_CHECK: '1',
  DO_NOT_TRACK: '1',
};
const mocha = join(root, 'node_modules/mocha/bin/mocha.js');
const args = [mocha, 'test/homes/*.homes.mjs', ...process.argv.slice(2)];
process.exitCode =
  spawnSync(process.execPath, args, { cwd: root, env, stdio: 'inherit' }).status ?? 1;
