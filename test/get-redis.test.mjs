import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { root } from '../scripts/run.mjs';

const ROOT_USER = 0;
const OTHER_USER = 1000;

describe('scripts/get-redis.mjs', () => {
  // The script's whole PATH, so that it cannot reach a real package manager.
  let bin;
  beforeEach(() => {
    bin = mkdtempSync(join(tmpdir(), 'leasehold-path-'));
    writeFileSync(join(bin, 'log'), '');
  });
  afterEach(() => rmSync(bin, { recursive: true }));

  /** A program that answers `--version`, and otherwise logs its call and runs `body`. */
  function standIn(name, body = '') {
    const script = `#!/bin/sh\n[ "$1" = --version ] && exit 0\necho "${name} $*" >> "$PATH/log"\n`;
    writeFileSync(join(bin, name), script + body, { mode: 0o755 });
  }

  /** A package manager that puts a working redis-server on the PATH. */
  function installer(name) {
    writeFileSync(join(bin, 'redis-server'), 'exit 1\n', { mode: 0o755 });
    standIn(name, `case "$*" in *redis*) printf '#!/bin/sh\\n' > "$PATH/redis-server";; esac`);
  }

  function getRedis(uid, env) {
    const asUser = `data:text/javascript,process.getuid=()=>${uid}`;
    const { status, stdout, stderr } = spawnSync(
      process.execPath,
      ['--import', asUser, join(root, 'scripts/get-redis.mjs')],
      { env: { PATH: bin, ...env }, encoding: 'utf8' },
    );
    const calls = readFileSync(join(bin, 'log'), 'utf8').split('\n').filter(Boolean);
    return { status, stdout, stderr, calls };
  }

  const NOTHING_DONE = { status: 0, stdout: '', stderr: '', calls: [] };

  it('does nothing when redis-server is on the PATH', () => {
    standIn('redis-server');
    standIn('apt-get');
    expect(getRedis(ROOT_USER)).to.deep.equal(NOTHING_DONE);
  });

  it('does nothing when REDIS_SERVER runs', () => {
    standIn('valkey-server');
    standIn('apt-get');
    expect(getRedis(ROOT_USER, { REDIS_SERVER: join(bin, 'valkey-server') })).to.eql(NOTHING_DONE);
  });

  it('fails, and installs nothing in its place, when REDIS_SERVER does not run', () => {
    installer('apt-get');
    const { status, stderr, calls } = getRedis(ROOT_USER, { REDIS_SERVER: join(bin, 'absent') });
    expect({ status, calls }).to.deep.equal({ status: 1, calls: [] });
    expect(stderr).to.match(/^REDIS_SERVER is ".*absent", which does not run/);
  });

  for (const [manager, expected] of Object.entries({
    'apt-get': ['apt-get update', 'apt-get install -y redis-server'],
    dnf: ['dnf install -y redis'],
    apk: ['apk add redis'],
    brew: ['brew install redis'],
  })) {
    it(`installs with ${manager}, and says so`, () => {
      installer(manager);
      const { status, stdout, calls } = getRedis(ROOT_USER);
      expect({ status, calls }).to.deep.equal({ status: 0, calls: expected });
      expect(stdout).to.include(`Running: ${expected.join(' && ')}`);
    });
  }

  it('goes through sudo for a user who is not root', () => {
    installer('dnf');
    standIn('sudo', '"$@"');
    const { status, calls } = getRedis(OTHER_USER);
    expect(status).to.equal(0);
    expect(calls).to.deep.equal(['sudo dnf install -y redis', 'dnf install -y redis']);
  });

  it('never runs brew through sudo', () => {
    installer('brew');
    standIn('sudo', '"$@"');
    expect(getRedis(OTHER_USER).calls).to.deep.equal(['brew install redis']);
  });

  it('fails with the command to run when the install is refused', () => {
    installer('apt-get');
    standIn('sudo', 'exit 1');
    const { status, stderr } = getRedis(OTHER_USER);
    expect(status).to.equal(1);
    expect(stderr).to.include('sudo apt-get update && sudo apt-get install -y redis-server');
  });

  it('fails with advice when there is no package manager', () => {
    const { status, stderr } = getRedis(ROOT_USER);
    expect(status).to.equal(1);
    expect(stderr).to.include('apt-get install redis-server').and.include('REDIS_SERVER');
  });
});
