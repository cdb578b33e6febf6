// Runs the tests on other versions of Redis, Node and ioredis. Arguments pick rows by name.
import { spawnSync } from 'node:child_process';
import { delimiter, join } from 'node:path';
import { parseArgs } from 'node:util';
import { install } from './conda.mjs';
import { root } from './run.mjs';

const rows = [
  { name: 'redis-6.2', server: 'redis-server=6.2', node: 20, ioredis: 5 },
  { name: 'redis-7', server: 'redis-server=7', node: 22, ioredis: 6 },
  { name: 'redis-8', server: 'redis-server=8', node: 24, ioredis: 6 },
  { name: 'valkey', server: 'valkey-server=9', node: 24, ioredis: 5 },
];

const { positionals } = parseArgs({ allowPositionals: true });
const names = rows.map((row) => row.name);
if (positionals.some((name) => !names.includes(name))) {
  console.error(`Choose from: ${names.join(', ')}.`);
  process.exit(2);
}
/** @param {string} program */
const versionOf = (program) =>
  /\d+\.\d+\.\d+/.exec(spawnSync(program, ['--version'], { encoding: 'utf8' }).stdout)?.[0];

const results = rows
  .filter(({ name }) => positionals.length === 0 || positionals.includes(name))
  .map(({ name, server, node, ioredis }) => {
    const serverProgram = join(install(server), server.replace(/=.*/, ''));
    const nodeFolder = install(`nodejs=${node}`);
    const env = {
      ...process.env,
      PATH: nodeFolder + delimiter + process.env.PATH,
      REDIS_SERVER: serverProgram,
      NODE_OPTIONS: ioredis === 6 ? `--require "${join(root, 'scripts/use-ioredis6.cjs')}"` : '',
    };
    const { status } = spawnSync('npm', ['test', '--', '--reporter', 'dot'], {
      cwd: root,
      env,
      stdio: 'inherit',
    });
    return {
      name,
      server: versionOf(serverProgram),
      node: versionOf(join(nodeFolder, 'node')),
      ioredis,
      passed: status === 0,
    };
  });

console.table(results);
process.exitCode = results.every((result) => result.passed) ? 0 : 1;
