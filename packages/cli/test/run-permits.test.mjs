import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { expectFailure, urlOf, useCli } from './support/cli.mjs';

const UNTIL_INPUT = 'echo ready; read line; exit 7';

describe('leasehold run --permits', () => {
  const fixture = useCli();
  const { startScript } = fixture;
  const semaphore = (permits) =>
    fixture.client().getPermitExpirableSemaphore(fixture.name, { permits });
  const run = (...flags) => fixture.cli('run', fixture.name, ...flags, '--', 'echo', 'ran');
  // A subscription would not tell, since a holder has one too.
  const isAnyoneInLine = async () => (await fixture.keys()).some((key) => key.includes('waiting'));

  it("leaves an application's number alone", async () => {
    await fixture.redis.set(fixture.name, 0);
    const result = await fixture.cli(
      'run',
      fixture.name,
      '--permits=2',
      '-E0',
      '--',
      'echo',
      'ran',
    );
    expectFailure(result, 65, /holds a number/);
    expect(await fixture.redis.get(fixture.name)).to.equal('0');
  });

  it('runs that many at once past their lease, and the next when one has ended', async () => {
    const flags = ['--permits', '2', '--lease', '2s'];
    const [first, second] = await Promise.all([1, 2].map(() => startScript(UNTIL_INPUT, ...flags)));
    expectFailure(await run(...flags, '--wait', '2.2s'), 75, /busy at its limit of 2/);
    expect(await run(...flags, '-E', '0')).to.deep.equal({ code: 0, stdout: '', stderr: '' });

    await until(async () => !(await isAnyoneInLine()));
    const third = run(...flags, '--wait', '30s');
    await until(isAnyoneInLine);
    first.child.stdin.end();
    expect(await third).to.deep.equal({ code: 0, stdout: 'ran\n', stderr: '' });
    second.child.stdin.end();
    for (const { ended } of [first, second])
      expect(await ended).to.include({ code: 7, stderr: '' });
    expect(await semaphore(2).acquiredPermits()).to.equal(0);
  });

  it('puts its note on record, and names the holders to a run that finds no permit', async () => {
    const client = fixture.client();
    const { child, ended } = await startScript(
      UNTIL_INPUT,
      '--permits=4',
      '--note',
      'a\u001b[2J\u202e',
    );
    await until(async () => (await client.inspect(fixture.name)).owners[0].note !== null);
    const busy = await run('--permits=1');
    expectFailure(busy, 75, /with the note "a\\u001b\[2J\\u202e"\.$/m);
    expect(busy.stderr).to.include(`It is held by pid ${child.pid} on `);
    await semaphore(4).acquire({ permits: 3 });
    expectFailure(await run('--permits=4'), 75, /, and by 1 more\.$/m);
    child.stdin.end();
    expect((await ended).code).to.equal(7);
  });

  it('gives up its wait at a signal, and forwards one to a command that runs', async () => {
    const holder = await startScript('echo ready; exec sleep 60', '--permits', '1');
    const waiter = fixture.start(['run', fixture.name, '--permits=1', '--wait=30s', '--', 'echo']);
    await until(isAnyoneInLine);
    waiter.child.kill('SIGINT');
    expectFailure(await waiter.ended, 130, /SIGINT/);
    holder.child.kill('SIGTERM');
    expect(await holder.ended).to.include({ code: 143, stderr: '' });
    expect(await semaphore(1).acquiredPermits()).to.equal(0);
  });

  it('stops the command when its permit is taken away', async () => {
    const { ended } = await startScript('echo ready; exec sleep 60', '--permits=2', '--lease=3s');
    await semaphore(2).delete();
    const { code, stderr } = await ended;
    expect(code).to.equal(76);
    expect(stderr).to.match(/^leasehold: .* is lost.*\n$/);
  });

  it('ends the command before another gets its permit, when Redis is cut off', async () => {
    const { address, proxy } = await fixture.deployment.throughProxy();
    fixture.defer(() => proxy.stop());
    const flags = ['--redis', urlOf(address), '--permits', '1', '--lease', '3s'];
    const { ended, output } = await startScript(
      `trap '' TERM; echo ready $$; exec sleep 60`,
      ...flags,
    );
    proxy.silence();
    await semaphore(1).acquire();
    expect(() => process.kill(Number(output.stdout.split(' ')[1]), 0)).to.throw(/ESRCH/);
    proxy.restore();
    expect((await ended).code).to.equal(76);
  });

  it('refuses --min-hold, and a note that is too long', async () => {
    expectFailure(await run('--permits=2', '--min-hold=1s'), 64, /--permits.*with.*--min-hold/);
    expectFailure(await run('--permits=2', '--note', 'x'.repeat(1_025)), 64, /note.*1024 bytes/);
  });

  for (const [running, refused, pattern] of [
    [['--permits=2'], [], /in use for permits/],
    [[], ['--permits=2'], /in use as a lock/],
  ]) {
    it(`refuses a name that is ${pattern.source}, and spares the run that has it`, async () => {
      const { child, ended } = await startScript(UNTIL_INPUT, ...running);
      expectFailure(await run(...refused, '-E', '0'), 65, pattern);
      child.stdin.end();
      expect(await ended).to.include({ code: 7, stderr: '' });
    });
  }

  it('is no obstacle to a user who has no right to the keys of permits', async () => {
    const { redis, deployment, name } = fixture;
    const keys = [`~${name}`, '~leasehold*'];
    await redis.acl('SETUSER', 'locks', 'on', '>secret', ...keys, '&*', '+@all');
    fixture.defer(() => redis.acl('DELUSER', 'locks'));
    const url = urlOf(deployment.address, 'locks:secret');
    expect(await fixture.cli('run', name, '--redis', url, '--', 'echo', 'ran')).to.include({
      code: 0,
      stdout: 'ran\n',
    });
  });
});
