import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { RedisServer } from '@leasehold/testkit';
import { expect } from 'chai';
import { Redis } from 'ioredis';

/**
 * Runs `examples/dist/<name>.js` to its end. `REDIS_URL` and `PORT` are unset unless `env` has them.
 * The promise has the process as `child`.
 */
export function spawnExample(name, env) {
  const script = fileURLToPath(new URL(`../../dist/${name}.js`, import.meta.url));
  const options = {
    env: { ...process.env, REDIS_URL: undefined, PORT: undefined, ...env },
    timeout: 50_000,
  };
  let child;
  const ended = new Promise((resolve) => {
    child = execFile(process.execPath, [script], options, (error, stdout, stderr) => {
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr });
    });
  });
  return Object.assign(ended, { child });
}

/**
 * Runs an example on a Redis that has someone else's data, and gives the lines that it printed.
 * It must succeed, and leave that Redis as it found it.
 */
export async function runExample(name) {
  const server = await RedisServer.start();
  const redis = new Redis(server.url);
  try {
    await redis.set('bystander', 'untouched');
    const { code, stdout, stderr } = await spawnExample(name, { REDIS_URL: server.url });
    expect({ code, stderr }, stdout).to.deep.equal({ code: 0, stderr: '' });
    expect(await redis.keys('*')).to.deep.equal(['bystander']);
    expect(await redis.get('bystander')).to.equal('untouched');
    return stdout.trimEnd().split('\n');
  } finally {
    redis.disconnect();
    await server.stop();
  }
}
