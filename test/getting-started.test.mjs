import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { RedisServer, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { createClient } from 'leasehold';
import { root } from '../scripts/run.mjs';
import { Page } from './support/markdown.mjs';

describe('docs/getting-started.md, as written', () => {
  let server, client, project;

  /** Gives what Node printed, and rejects if it failed. */
  async function node(...args) {
    const env = { ...process.env, REDIS_URL: server.url };
    const options = { cwd: project, env, timeout: 50_000 };
    return (await promisify(execFile)(process.execPath, args, options)).stdout;
  }
  const runItsTest = () => node('--test', '--test-reporter=tap', 'shop.test.mjs');

  before(async () => {
    server = await RedisServer.start();
    client = createClient({ redis: server.url });
  });
  after(async () => {
    await client?.close();
    await server?.stop();
  });

  beforeEach(async () => {
    project = mkdtempSync(join(tmpdir(), 'leasehold-guide-'));
    mkdirSync(join(project, 'node_modules'));
    symlinkSync(root, join(project, 'node_modules/leasehold'));
    const page = await Page.read('docs/getting-started.md');
    for (const { lang, meta: file, value } of page.find('code')) {
      if (lang === 'ts') writeFileSync(join(project, file), value);
    }
  });
  afterEach(() => rmSync(project, { recursive: true }));

  it('has a long task that waits its turn, shows its note, and frees the lock', async () => {
    const lock = client.getLock('report');
    const inspect = () => client.inspect('report');
    const hold = await lock.lock();

    async function letItInAndLook() {
      await until(async () => (await inspect()).waiters.subscribers > 0);
      await hold.release();
      await until(async () => (await inspect()).owners[0]?.note === 'monthly report');
    }
    const [output] = await Promise.all([node('report.mjs'), letItInAndLook()]);

    expect(output).to.equal([1, 2, 3, 4, 5].map((page) => `Wrote page ${page}\n`).join(''));
    expect(await lock.isLocked()).to.equal(false);
  });

  it('has a test that passes', async () => {
    expect(await runItsTest()).to.match(/^# pass 1$/m);
  });

  it('has a test that fails without the lock', async () => {
    const shop = join(project, 'shop.mjs');
    const noLock = '({ withLock: (work) => work() })';
    writeFileSync(shop, readFileSync(shop, 'utf8').replace("client.getLock('tickets')", noLock));
    const failure = await runItsTest().catch((error) => error);
    expect(failure.stdout).to.include('10 !== 3');
  });
});
