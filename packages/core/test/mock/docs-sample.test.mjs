import { cpSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { root } from '../../../../scripts/run.mjs';
import { Page } from '../../../../test/support/markdown.mjs';
import { modules, RUN_TIMEOUT, runTool } from './support/run-tool.mjs';

describe('the unit test in docs/testing.md', () => {
  let folder;
  before(() => {
    folder = mkdtempSync(join(tmpdir(), 'leasehold-sample-'));
  });
  after(() => rmSync(folder, { recursive: true }));

  it('passes as written, with Vitest', async () => {
    const page = await Page.read('docs/testing.md');
    const sample = page.find('code').find(({ value }) => value.includes("from 'vitest'"));
    const project = join(folder, 'project');
    symlinkSync(modules, join(folder, 'node_modules'));
    // A copy, since Vitest would take a linked package for the project's own source.
    for (const part of ['package.json', 'dist'])
      cpSync(join(root, part), join(project, 'node_modules/leasehold', part), { recursive: true });
    writeFileSync(join(project, 'vitest.spec.ts'), sample.value);
    expect(await runTool('Vitest', project)).to.equal(2);
  }).timeout(RUN_TIMEOUT + 10_000);
});
