import { fileURLToPath } from 'node:url';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { expectFailure, urlOf, useCli } from './support/cli.mjs';

// Each ends by itself after a minute, should the code under test fail to end it.
const WITH_CHILD = 'sleep 60 & echo ready; wait';
const STUBBORN = `trap '' TERM; sleep 60 & trap 'echo term' TERM; echo ready; wait; wait`;

describe('leasehold run', () => {
  const fixture = useCli();
  const isLocked = async () => (await fixture.redis.exists(fixture.name)) === 1;
  const { startScript } = fixture;

  it('holds the lock past its lease, and passes input, output and the exit code on', async () => {
    const script = 'echo ready; read line; echo "got $line"; echo oops >&2; exit 7';
    const { child, ended } = await startScript(script, '--lease', '2000');
    expect(await fixture.client().getLock(fixture.name).tryLock(2_200)).to.equal(false);
    child.stdin.end('this\n');
    expect(await ended).to.deep.equal({ code: 7, stdout: 'ready\ngot this\n', stderr: 'oops\n' });
    expect(await fixture.keys()).to.deep.equal([]);
  });

  it('uses no shell, leaves flags to the command, and keeps a minimum hold', async () => {
    const words = ['$HOME; *', '--json', '--', ''];
    const flags = ['--min-hold', '60000', '--prefix', 'app:'];
    const name = `-${fixture.name}`;
    const result = await fixture.cli('run', ...flags, '--', name, '--', 'printf', '[%s]', ...words);
    expect(result).to.include({ code: 0, stdout: '[$HOME; *][--json][--][]' });
    expect(await fixture.redis.pttl(`app:${name}`)).to.be.within(30_000, 60_000);
  });

  it('exits 75 if the lock is busy, or waits if it is told to', async () => {
    const { name } = fixture;
    const hold = await fixture.client().getLock(name).lock();
    expectFailure(await fixture.cli('run', name, '--', 'echo', 'ran'), 75, /busy/);
    const waiting = fixture.cli('run', name, '--wait', '30000', '--', 'echo', 'ran');
    await fixture.untilSubscribed();
    await hold.release();
    expect(await waiting).to.include({ code: 0, stdout: 'ran\n' });
  });

  it('exits with the code of -E if the lock is busy, and in silence if that is 0', async () => {
    const run = (...flags) =>
      fixture.cli('run', fixture.name, ...flags, '--', 'sh', '-c', 'exit 75');
    expect(await run('-E', '0')).to.include({ code: 75, stderr: '' });
    await fixture.client().getLock(fixture.name).lock();
    expectFailure(await run('-E255'), 255, /busy/);
    expectFailure(await run('--conflict-exit-code', ' 1 ', '--wait', '50ms'), 1, /busy/);
    expect(await run('-E', '0')).to.deep.equal({ code: 0, stdout: '', stderr: '' });
  });

  it('does not take an outage for a busy lock under -E 0', async () => {
    const { address, proxy } = await fixture.deployment.throughProxy();
    fixture.defer(() => proxy.stop());
    await fixture.client().getLock(fixture.name).lock();
    const flags = ['--redis', urlOf(address), '--timeout', '1s', '--wait', '2s', '-E', '0'];
    const { ended } = fixture.start(['run', fixture.name, ...flags, '--', 'echo', 'ran']);
    await fixture.untilSubscribed();
    proxy.goDown();
    expectFailure(await ended, 69, /Redis/);
  });

  it('waits for a Redis that is not up yet', async () => {
    const { address, proxy } = await fixture.deployment.throughProxy();
    fixture.defer(() => proxy.stop());
    let refusals = 0;
    proxy.onRequest = (_, link) => void (++refusals && link.cut());
    const flags = ['--redis', urlOf(address), '--timeout', '1s', '--wait', '1m'];
    const { ended } = fixture.start(['run', fixture.name, ...flags, '--', 'echo', 'ran']);
    await until(() => refusals > 12);
    proxy.onRequest = undefined;
    expect(await ended).to.eql({ code: 0, stdout: 'ran\n', stderr: '' });
  });

  it('gives up its wait at a signal', async () => {
    await fixture.client().getLock(fixture.name).lock();
    const { child, ended } = fixture.start(['run', fixture.name, '--wait=30000', '--', 'echo']);
    await fixture.untilSubscribed();
    child.kill('SIGINT');
    expectFailure(await ended, 130, /SIGINT/);
  });

  it('exits 127 or 126 if the command cannot start, and frees the lock', async () => {
    const run = (program) => fixture.cli('run', fixture.name, '--', program);
    expectFailure(await run('./no such program'), 127, /not found/);
    expectFailure(await run(fileURLToPath(import.meta.url)), 126, /EACCES/);
    expect(await isLocked()).to.equal(false);
  });

  it('forwards signals, to children too, and exits 128 + the one that ends it', async () => {
    const script = `trap '' USR1; sleep 60 & trap 'echo usr1' USR1; echo ready; wait; wait`;
    const { child, untilPrinted, ended } = await startScript(script);
    child.kill('SIGUSR1');
    await untilPrinted('usr1');
    expect(await isLocked()).to.equal(true);
    child.kill('SIGTERM');
    expect(await ended).to.include({ code: 143, stderr: '' });
    expect(await isLocked()).to.equal(false);
  });

  it('holds the lock until the children that the command left have ended', async () => {
    const script = 'exec 3<&0; (read line <&3; echo child) & echo ready';
    const { child, ended } = await startScript(script);
    expect(await fixture.client().getLock(fixture.name).tryLock(400)).to.equal(false);
    child.stdin.end('\n');
    expect(await ended).to.include({ code: 0, stdout: 'ready\nchild\n' });
  });

  // Only Linux lists a session's processes.
  if (process.platform === 'linux') {
    // With job control, as under timeout(1), a child gets a process group of its own.
    const startJob = async (job, then, ...flags) => {
      const words = ['bash', '-c', `exec 3<&0; set -m; (echo ready; ${job}) & ${then}`];
      const running = fixture.start(['run', fixture.name, ...flags, '--', ...words]);
      await running.untilPrinted('ready');
      return running;
    };

    it('holds the lock for a child in another process group', async () => {
      const { child, ended } = await startJob('read line <&3', 'exit');
      expect(await fixture.client().getLock(fixture.name).tryLock(400)).to.equal(false);
      child.stdin.end('\n');
      expect((await ended).code).to.equal(0);
    });

    it('stops a child in another process group when the lock is taken away', async () => {
      const { ended } = await startJob('sleep 8; echo outlived', 'wait', '--lease', '3000');
      await fixture.client().getLock(fixture.name).forceUnlock();
      expect(await ended).to.include({ code: 76, stdout: 'ready\n' });
    });
  }

  it('sends SIGTERM and then SIGKILL when the lock is taken away', async () => {
    const { ended } = await startScript(STUBBORN, '--lease', '3000');
    await fixture.client().getLock(fixture.name).forceUnlock();
    const { code, stdout, stderr } = await ended;
    expect({ code, stdout }).to.deep.equal({ code: 76, stdout: 'ready\nterm\n' });
    expect(stderr).to.match(/^leasehold: .* is lost.*\n$/);
  });

  it('exits 76 if the hold turns out lost when the command has succeeded', async () => {
    const { child, ended } = await startScript('echo ready; read line');
    await fixture.redis.del(fixture.name);
    child.stdin.end('\n');
    expect((await ended).code).to.equal(76);
  });

  it('ends the command before anyone else is granted the lock, when Redis is cut off', async () => {
    const { address, proxy } = await fixture.deployment.throughProxy();
    fixture.defer(() => proxy.stop());
    const flags = ['--redis', urlOf(address), '--lease', '3000'];
    const script = `trap '' TERM; echo ready $$; exec sleep 60`;
    const { ended, output } = await startScript(script, ...flags);
    const pid = Number(output.stdout.split(' ')[1]);
    proxy.silence();
    await fixture.client().getLock(fixture.name).lock();
    expect(() => process.kill(pid, 0)).to.throw(/ESRCH/);
    proxy.restore();
    expect((await ended).code).to.equal(76);
  });

  it('ends the command if leasehold itself is killed', async () => {
    const { child, ended } = await startScript(`trap 'echo term' TERM; ${WITH_CHILD}`);
    child.kill('SIGKILL');
    expect((await ended).stdout).to.equal('ready\nterm\n');
  });

  it('ends the command if leasehold itself is paused', async () => {
    const script = `trap 'echo term' TERM; ${WITH_CHILD}`;
    const { child, untilPrinted, ended } = await startScript(script, '--lease', '2000');
    child.kill('SIGSTOP');
    await untilPrinted('term');
    child.kill('SIGCONT');
    expect((await ended).code).to.equal(76);
    await until(async () => !(await isLocked()));
  });
});
