import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
import { check } from '../dist/checker/check.js';

const main = fileURLToPath(new URL('../dist/main.js', import.meta.url));

function chaos(...args) {
  return new Promise((resolve) => {
    execFile(process.execPath, [main, ...args], (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
  });
}

describe('the chaos command', () => {
  let directory;
  before(() => (directory = mkdtempSync(join(tmpdir(), 'leasehold-chaos-'))));
  after(() => rmSync(directory, { recursive: true }));

  it('catches a broken lock in a real run, and saves the history', async () => {
    const file = join(directory, 'history.json');
    const flags = '--primitive broken --duration 3 --calm 0 --workers 2 --seed 7'.split(' ');
    const { code, stdout } = await chaos(...flags, '--history', file);
    expect(code).to.equal(1);
    expect(stdout).to.include('Seed 7').and.include(flags.join(' '));
    expect(stdout).to.match(/^FAILED +no two holders were valid at once\n +broken: /m);

    const { violations } = check(JSON.parse(readFileSync(file, 'utf8')));
    expect(stdout).to.include(`Violations: ${violations.length}.`);
  });

  for (const [args, complaint] of [
    [['--topology', 'ring'], '--topology'],
    [['--duration', '1e3'], '--duration'],
    [['--workers', '1'], '--workers'],
    [['--replicas', 'one'], 'needs a replica'],
    [['--faults', 'failover'], 'cannot have'],
    [['--history', tmpdir()], 'EISDIR'],
  ]) {
    it(`refuses a bad ${args[0]} in one line, before it starts anything`, async () => {
      const { code, stdout, stderr } = await chaos(...args);
      expect({ code, stdout }).to.deep.equal({ code: 2, stdout: '' });
      expect(stderr)
        .to.match(/^error: .*\n$/)
        .and.include(complaint);
    });
  }
});
