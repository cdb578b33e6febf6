import { cpSync, existsSync, readdirSync } from 'node:fs';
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

  it('brings only its build, and neither a workspace nor OpenTelemetry', () => {
    expect(readdirSync(installed('leasehold'))).to.include.members(['dist', 'LICENSE']);
    for (const absent of [
      'leasehold/packages',
      'leasehold/dist/testkit',
      '@leasehold',
      '@opentelemetry/api',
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
