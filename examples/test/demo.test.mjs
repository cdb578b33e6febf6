import { createServer } from 'node:net';
import { freePort, listen, RedisServer, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { Redis } from 'ioredis';
import { runExample, spawnExample } from './support/run-example.mjs';

function expectWholeDemo(output) {
  expect(output).to.include('without the lock: 20 sold');
  expect(output).to.include('with the lock:    5 sold');
  expect(output).to.match(/after 2.4 s: [1-9]\d* ms of lease left/);
  expect(output).to.match(/the holder releases.*\n {2}the waiter has it [\d.]+ ms later/);
}

async function succeeds(env) {
  const { code, stdout, stderr } = await spawnExample('demo', env);
  expect({ code, stderr }, stdout).to.deep.equal({ code: 0, stderr: '' });
  expectWholeDemo(stdout);
  return stdout;
}

async function failsInOneLine(url) {
  const { code, stdout, stderr } = await spawnExample('demo', { REDIS_URL: url });
  expect({ code, stdout }).to.deep.equal({ code: 1, stdout: '' });
  expect(stderr)
    .to.match(/^.+\n$/)
    .and.not.include('s3cret');
  return stderr;
}

describe('the demonstration', () => {
  let guarded;
  before(async () => {
    guarded = await RedisServer.start(['--requirepass', 's3cret']);
  });
  after(() => guarded.stop());

  it('uses REDIS_URL, and leaves that Redis as it found it', async () => {
    const lines = await runExample('demo');
    expect(lines[0]).to.match(/^Using REDIS_URL at 127\.0\.0\.1:\d+, with keys under leasehold-/);
    expectWholeDemo(lines.join('\n'));
  });

  it('does not print the password', async () => {
    const output = await succeeds({ REDIS_URL: `redis://:s3cret@127.0.0.1:${guarded.port}/2` });
    expect(output).to.include(`127.0.0.1:${guarded.port}`).and.not.include('s3cret');
  });

  it('starts a throwaway server without REDIS_URL', async () => {
    expect(await succeeds()).to.match(/^Using a throwaway redis-server/);
  });

  it('uses ioredis-mock where there is no redis-server either', async () => {
    expect(await succeeds({ PATH: '', REDIS_SERVER: undefined })).to.match(/^Using ioredis-mock/);
  });

  it('removes its keys when it is interrupted', async () => {
    const url = `redis://:s3cret@127.0.0.1:${guarded.port}/3`;
    const redis = new Redis(url);
    try {
      const demo = spawnExample('demo', { REDIS_URL: url });
      await until(async () => (await redis.keys('*report')).length > 0);
      demo.child.kill('SIGINT');
      expect(await demo).to.include({ code: 1, stderr: 'Interrupted.\n' });
      expect(await redis.keys('*')).to.deep.equal([]);
    } finally {
      redis.disconnect();
    }
  });

  it('says what is wrong with a bad REDIS_URL', async () => {
    const address = `127.0.0.1:${guarded.port}`;
    expect(await failsInOneLine(`http://:s3cret@${address}`)).to.include('another scheme');
    expect(await failsInOneLine(`redis://:not-s3cret@${address}`)).to.include('WRONGPASS');
  });

  it('names the address of a server that is absent or silent', async () => {
    const silent = createServer((socket) => socket.on('error', () => {}).resume());
    const ports = [await freePort(), await listen(silent)];
    const check = async (port) => {
      const message = await failsInOneLine(`redis://:s3cret@127.0.0.1:${port}`);
      expect(message).to.include(`127.0.0.1:${port}`);
    };
    await Promise.all(ports.map(check)).finally(() => silent.close());
  });
});
