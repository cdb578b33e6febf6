import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import * as esbuild from 'esbuild';
import * as rolldown from 'rolldown';
import { useRedis } from '../support/fixture.mjs';

const REFUSED = { nested: 'LOCK_TIMEOUT', given: 'granted', unawaited: 'LOCK_TIMEOUT' };
const PROVEN = { ...REFUSED, nested: 'granted' };

// What each lacks, and what it then makes of calls under each form of hold. Only a bare
// hold needs promise hooks.
const RUNTIMES = {
  nothing: { withLock: PROVEN, bare: PROVEN },
  'async stack traces': { execArgv: ['--no-async-stack-traces'], withLock: REFUSED, bare: REFUSED },
  'promise hooks, which throw': { promiseHooks: 'throwing', withLock: PROVEN, bare: REFUSED },
  'promise hooks, which do nothing': { promiseHooks: 'silent', withLock: PROVEN, bare: REFUSED },
};

// A bundler drops a promise that nothing seems to use, and renames functions.
const BUNDLERS = {
  esbuild: (input, outfile) =>
    esbuild.build({ entryPoints: [input], outfile, platform: 'node', bundle: true, minify: true }),
  Rolldown: (input, file) =>
    rolldown.build({ input, platform: 'node', output: { file, format: 'cjs', minify: true } }),
};

describe('the proof of who awaits a call', () => {
  const t = useRedis();

  async function run(scenario, { execArgv = [], ...input } = {}) {
    const script = new URL('support/runtime.mjs', import.meta.url);
    const child = t.fork(script, { scenario, ...input }, { execArgv });
    const ended = once(child, 'exit').then(([code]) => [`The child ended with ${code}`]);
    return (await Promise.race([once(child, 'message'), ended]))[0];
  }

  for (const [lack, { withLock, bare, ...runtime }] of Object.entries(RUNTIMES)) {
    describe(`in a runtime that lacks ${lack}`, () => {
      it('lets in only what it can prove, or what has { hold }', async () => {
        expect(await run('reentry', runtime)).to.deep.equal({ withLock, bare });
      });

      it('serves concurrent callers of one lock object, and no stray unlock()', async () => {
        const expected = { count: 20, refusals: 2, isLocked: false };
        expect(await run('crowd', runtime)).to.deep.equal(expected);
      });

      it('keeps apart two callers that start together', async () => {
        const story = ['a enters', 'a leaves', 'b enters', 'b leaves'];
        expect(await run('siblings', runtime)).to.deep.equal({ story, isLocked: false });
      });
    });
  }

  for (const [bundler, bundle] of Object.entries(BUNDLERS)) {
    it(`works when ${bundler} has minified the library`, async () => {
      const folder = mkdtempSync(join(tmpdir(), 'leasehold-'));
      t.defer(() => rmSync(folder, { recursive: true }));
      const entry = join(folder, 'bundle.cjs');
      await bundle(createRequire(import.meta.url).resolve('@leasehold/core'), entry);
      expect(await run('reentry', { entry })).to.deep.equal({ withLock: PROVEN, bare: PROVEN });
    });
  }

  it("works when the process's first nested call is under a bare lock()", async () => {
    expect(await run('bareFirst')).to.equal('granted');
  });

  it('comes to an end on a chain of awaits that is a cycle', async () => {
    expect(await run('cycle')).to.deep.equal(['LOCK_TIMEOUT', 'LOCK_TIMEOUT']);
  });
});
