import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { freePort, LOOPBACK, RedisServer, startDeployment, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { build } from 'esbuild';
import { REQUIRE_IN_ESM } from '../support/bundled-application.mjs';
import { Folder, INSTALL_TIMEOUT, useProject } from '../support/project.mjs';

const DONE = { sold: 20, whileWaiting: true, whileBlocked: true, depth: 2, isLocked: false };
const TOOLS = [
  'bun@1',
  'deno@2',
  'next@16',
  'react@19',
  'react-dom@19',
  'webpack@5',
  'webpack-cli@6',
];

describe('the main job, from the packed package', function () {
  this.timeout(INSTALL_TIMEOUT);
  const folders = useProject();
  const tool = (name) => join(folders.project.path, 'node_modules/.bin', name);
  let server;

  before(() => folders.installPacked(...TOOLS));
  // So that none finds a script that another has left.
  beforeEach(async () => (server = await RedisServer.start()));
  afterEach(() => server.stop());

  async function expectDone(folder, program, ...args) {
    expect(JSON.parse(await folder.run(program, ...args))).to.deep.equal(DONE);
  }

  for (const [runtime, command] of Object.entries({
    'Node 26': () => [process.env.NEWEST_NODE],
    Bun: () => [tool('bun')],
    Deno: () => [tool('deno'), 'run', '--allow-net', '--allow-env', '--allow-sys', '--allow-read'],
  })) {
    it(`runs on ${runtime}, which then exits`, async () => {
      await expectDone(folders.project, ...command(), 'run-job.mjs', server.url);
      expect(await server.call('keys', '*stock')).to.deep.equal([]);
    });
  }

  // Outside the project, where nothing that a bundle lacks can be found.
  const deployed = (name) => new Folder(join(folders.project.path, '..', name));

  it('runs minified by esbuild', async () => {
    const folder = deployed('esbuild');
    await build({
      absWorkingDir: folders.project.path,
      entryPoints: ['run-job.mjs'],
      bundle: true,
      minify: true,
      platform: 'node',
      format: 'esm',
      banner: { js: REQUIRE_IN_ESM },
      outfile: join(folder.path, 'main.mjs'),
    });
    await expectDone(folder, process.execPath, 'main.mjs', server.url);
  });

  it('runs minified by webpack', async () => {
    const folder = deployed('webpack');
    const flags = ['--mode', 'production', '--target', 'node20', '--output-path', folder.path];
    await folders.project.run(tool('webpack'), '--entry', './run-job.mjs', ...flags);
    await expectDone(folder, process.execPath, 'main.js', server.url);
  });

  it('runs in a production build of Next.js, whose bundles know each other', async () => {
    const { project } = folders;
    cpSync(fileURLToPath(new URL('next', import.meta.url)), project.path, { recursive: true });
    // The other tests' samples would be taken for part of a TypeScript project.
    await project.run('rm', 'types.mts');
    await project.run(tool('next'), 'build');
    const port = await freePort();
    const next = spawn(tool('next'), ['start', '--hostname', LOOPBACK, '--port', String(port)], {
      cwd: project.path,
      env: { ...process.env, REDIS_URL: server.url },
      stdio: ['ignore', 'ignore', 'inherit'],
    });
    const post = (path) => fetch(`http://${LOOPBACK}:${port}/${path}`, { method: 'POST' });
    try {
      const other = await until(() => post('other').catch(() => undefined), 60_000);
      expect(await other.json()).to.deep.equal({ isKnown: true, depth: 2 });
      expect(await (await post('job')).json()).to.deep.equal(DONE);
    } finally {
      if (next.kill('SIGKILL')) await once(next, 'exit');
    }
  });

  it('runs in db 1 of a Valkey 9 cluster', async () => {
    const cluster = await startDeployment('cluster', {
      nodeArguments: ['--cluster-databases', '4'],
    });
    try {
      await expectDone(
        folders.project,
        process.execPath,
        'run-job.mjs',
        `${cluster.servers[0].url}/1`,
      );
    } finally {
      await cluster.stop();
    }
  });
});
