// Runs the contract and fault suites on the Redis clients. Those that one adapter serves share the
// tests between them, but a client that is named runs them all.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { root } from './run.mjs';

const FAMILIES = [
  ['ioredis5', 'ioredis6', 'iovalkey'],
  ['node-redis5-resp2', 'node-redis5-resp3', 'node-redis6'],
];
const DRIVERS = FAMILIES.flat();
const SUITES = [
  'packages/core/test/contract/*.test.mjs',
  'packages/core/test/topology/failover.test.mjs',
  'packages/core/test/topology/replicas.test.mjs',
  'packages/core/test/topology/cluster.test.mjs',
  'packages/core/test/long/max-stall.test.mjs',
  'packages/core/test/long/prompt-loss.test.mjs',
  'packages/core/test/hosted/credentials.test.mjs',
];
// The suites mostly wait for leases, so they can outnumber the cores.
const JOBS = '5';

// Compiling node-redis's types takes too long for `npm test`.
const TYPES = 'packages/core/test/drivers/types.mjs';

/**
 * @param {string[]} files
 * @param {NodeJS.ProcessEnv} env
 */
function pass(files, env) {
  const mocha = join(root, 'node_modules/mocha/bin/mocha.js');
  const share = join(root, 'scripts/test-share.cjs');
  const args = [
    mocha,
    '--parallel',
    '--jobs',
    JOBS,
    '--reporter',
    'dot',
    '--require',
    share,
    ...files,
  ];
  return spawnSync(process.execPath, args, { cwd: root, env, stdio: 'inherit' }).status === 0;
}

/** @param {string} driver */
function passesOn(driver) {
  console.log(`\nOn ${driver}:`);
  /** @type {NodeJS.ProcessEnv} */
  const env = { ...process.env, LEASEHOLD_TEST_DRIVER: driver };
  const family = FAMILIES.find((each) => each.includes(driver)) ?? [];
  if (named.length === 0) env.TEST_SHARE = `${family.indexOf(driver)}/${family.length}`;
  if (driver === 'ioredis6') {
    // Whoever has version 6 has it in Leasehold too.
    const preload = JSON.stringify(join(root, 'scripts/use-ioredis6.cjs'));
    env.NODE_OPTIONS = `${env.NODE_OPTIONS ?? ''} --require ${preload}`;
  }
  return pass(SUITES, env);
}

const named = process.argv.slice(2);
const unknown = named.find((driver) => !DRIVERS.includes(driver));
if (unknown !== undefined) {
  console.error(`There is no driver "${unknown}". Choose from ${DRIVERS.join(', ')}.`);
  process.exit(2);
}

const failed = (named.length > 0 ? named : DRIVERS).filter((driver) => !passesOn(driver));
if (named.length === 0 && !pass([TYPES], process.env)) failed.push('the types');
if (failed.length > 0) {
  console.error(`\nFailed on ${failed.join(', ')}.`);
  process.exit(1);
}
