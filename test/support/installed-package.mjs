import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { RedisServer } from '@leasehold/testkit';
import { expect } from 'chai';
import { root } from '../../scripts/run.mjs';

/** The tests that an installed package must pass, however it was installed. They run in order. */
export function itWorksInstalled(folders) {
  const installed = (path) => join(folders.project.path, 'node_modules', path);
  let server;
  before(async () => {
    server = await RedisServer.start();
  });
  after(() => server?.stop());

  it('brings only its build, and neither a workspace nor an optional peer', () => {
    expect(readdirSync(installed('leasehold'))).to.include.members(['dist', 'LICENSE']);
    for (const absent of [
      'leasehold/packages',
      'leasehold/dist/testkit',
      '@leasehold',
      '@opentelemetry/api',
      'redis',
    ]) {
      expect(existsSync(installed(absent)), absent).to.equal(false);
    }
  });

  it('takes a lock from require', async () => {
    expect(await folders.project.node('lock.cjs', server.url)).to.equal('1 false');
  });

  it('takes a lock from import, with the same classes as require', async () => {
    expect(await folders.project.node('lock.mjs', server.url)).to.equal('1 false true');
  });

  it('has leasehold/package.json, and no way in to its other files', async () => {
    const { project } = folders;
    const print = (expression) => project.node('--print', expression);
    expect(await print("require('leasehold/package.json').name")).to.equal('leasehold');
    const error = await print("require('leasehold/dist/core/leasehold.js')").catch((it) => it);
    expect(error.message).to.include('ERR_PACKAGE_PATH_NOT_EXPORTED');
  });

  it("loads neither ioredis nor the worker's text until they are needed", async () => {
    const nodeRedis = join(root, 'node_modules/redis');
    expect(JSON.parse(await folders.project.node('light.cjs', server.url, nodeRedis))).to.eql({
      imported: [],
      withNoWorker: [],
      withNodeRedis: ['worker-source'],
      withUrl: ['ioredis', 'worker-source'],
    });
  });

  it('declares nothing internal', () => {
    const types = readFileSync(installed('leasehold/dist/core/types.d.ts'), 'utf8');
    expect(types).to.include('class Client');
    expect(types).not.to.match(/@internal|@leasehold\/|\b(class|interface) (Driver|Clock)\b/);
  });

  it('has the leasehold command', async () => {
    const lockAndRun = ['run', 'job', '--redis', server.url, '--', 'echo', 'ran under the lock'];
    const output = await folders.project.run(installed('.bin/leasehold'), ...lockAndRun);
    expect(output).to.equal('ran under the lock');
  });

  describe('with @opentelemetry/api beside it', () => {
    before(() => {
      const api = '@opentelemetry/api';
      cpSync(join(root, 'node_modules', api), installed(api), { recursive: true });
    });

    it('has leasehold/opentelemetry', async () => {
      const spans = await folders.project.node('telemetry.mjs', server.url);
      expect(spans).to.equal('leasehold.wait\nleasehold.hold');
    });

    it('has one core for both entries, with its exports, names and stack traces', async () => {
      const { stack, ...facts } = JSON.parse(await folders.project.node('shared.mjs'));
      expect(facts).to.deep.equal({
        exports: [['LeaseholdError', 'Locked', 'TimeUnit', 'createClient'], ['instrument']],
        isShared: true,
        names: ['Client', 'LeaseholdError', 'createClient'],
      });
      expect(stack).to.match(/at Client\.getLock \(.*leasehold\.js:\d+:\d+\)/);
    });

    for (const [resolution, module, rest] of [
      // Checking the declaration files themselves is slow, and once is enough.
      ['nodenext', 'nodenext', ['--skipDefaultLibCheck', 'types.mts', 'types.cts']],
      ['bundler', 'esnext', ['--skipLibCheck', 'types.mts']],
    ]) {
      it(`has types that resolve under ${resolution}`, async () => {
        const { project } = folders;
        cpSync(join(project.path, 'types.mts'), join(project.path, 'types.cts'));
        const errors = await project.tool(
          'typescript/bin/tsc',
          ...['--noEmit', '--strict', '--target', 'es2022', '--lib', 'es2022'],
          ...['--module', module, '--moduleResolution', resolution],
          ...['--types', 'node', '--typeRoots', join(root, 'node_modules/@types')],
          ...rest,
        );
        expect(errors).to.equal('');
      });
    }
  });
}
