import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { root } from '../scripts/run.mjs';

describe('the check of the API reports', () => {
  let copy;
  before(() => {
    copy = mkdtempSync(join(tmpdir(), 'leasehold-api-'));
    for (const name of ['api', 'dist', 'package.json']) {
      cpSync(join(root, name), join(copy, name), { recursive: true });
    }
    symlinkSync(join(root, 'node_modules'), join(copy, 'node_modules'));
  });
  after(() => rmSync(copy, { recursive: true }));

  const read = (file) => readFileSync(join(copy, file), 'utf8');
  const edit = (file, from, to) => writeFileSync(join(copy, file), read(file).replace(from, to));

  it('fails on a change to either entry, shows it, and leaves the report alone', () => {
    const report = read('api/leasehold.api.md');
    edit('dist/core/types.d.ts', 'drain?: number', 'drain: number');
    edit('dist/opentelemetry/types.d.ts', 'disable(): void', 'stop(): void');

    const { status, stderr } = spawnSync(
      process.execPath,
      [join(root, 'scripts/api-report.mjs'), '--dist', 'dist', '--reports', 'api'],
      { cwd: copy, encoding: 'utf8' },
    );
    expect(status).to.equal(1);
    expect(stderr).to.include('+    drain: number;').and.include('-    disable(): void;');
    expect(stderr).to.include('npm run api:update');
    expect(read('api/leasehold.api.md')).to.equal(report);
  });
});
