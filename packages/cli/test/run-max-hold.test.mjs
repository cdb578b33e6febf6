import { expect } from 'chai';
import { useCli } from './support/cli.mjs';

// It reports each SIGTERM, and ends by itself after a minute, should nothing else end it.
const STUBBORN = `trap '' TERM; sleep 60 & trap 'echo term' TERM; echo ready $$; wait; wait; wait`;

describe('leasehold run --max-hold', () => {
  const fixture = useCli();
  const { startScript } = fixture;

  it('leaves alone a command that ends in time', async () => {
    const { ended } = await startScript('echo ready; exit 7', '--max-hold', '1h');
    expect(await ended).to.include({ code: 7, stderr: '' });
  });

  it('keeps the lock while the command cleans up, and exits 124 whatever its code', async () => {
    const script = `trap 'echo term; read line; exit 0' TERM; echo ready; sleep 60 & wait`;
    const flags = ['--max-hold', '1.5s', '--kill-after', '1m', '--lease', '2s'];
    const startedAt = performance.now();
    const { child, untilPrinted, ended } = await startScript(script, ...flags);
    await untilPrinted('term');
    expect(performance.now() - startedAt).to.be.above(1_500);
    expect(await fixture.client().getLock(fixture.name).tryLock(2_200)).to.equal(false);
    child.stdin.end('\n');
    const { code, stderr } = await ended;
    expect(code).to.equal(124);
    expect(stderr).to.match(/^leasehold: .* --max-hold of 1500 ms, and was stopped\.\n$/);
    expect(await fixture.keys()).to.deep.equal([]);
  });

  for (const [held, flags, take] of [
    ['lock', [], (client, name) => client.getLock(name).lock()],
    [
      'permit',
      ['--permits=1'],
      (client, name) => client.getPermitExpirableSemaphore(name, { permits: 1 }).acquire(),
    ],
  ]) {
    it(`kills a command that ignores SIGTERM before another gets the ${held}`, async () => {
      const { output, ended } = await startScript(
        STUBBORN,
        '--max-hold=1.5s',
        '--kill-after=500ms',
        ...flags,
      );
      const pid = Number(/\d+/.exec(output.stdout));
      await take(fixture.client(), fixture.name);
      expect(() => process.kill(pid, 0)).to.throw(/ESRCH/);
      expect(await ended).to.include({ code: 124, stdout: `ready ${pid}\nterm\n` });
    });
  }

  it('cuts --kill-after short at a loss, with no second SIGTERM, and exits 76', async () => {
    const flags = ['--max-hold', '1.5s', '--kill-after', '1h', '--lease', '3s'];
    const { untilPrinted, ended } = await startScript(STUBBORN, ...flags);
    await untilPrinted('term');
    await fixture.client().getLock(fixture.name).forceUnlock();
    const { code, stdout } = await ended;
    expect(code).to.equal(76);
    expect(stdout).to.match(/^ready \d+\nterm\n$/);
  });

  it('stops the command while leasehold is paused, and still keeps a minimum hold', async () => {
    const script = `trap 'echo term' TERM; echo ready; sleep 60 & wait`;
    const flags = ['--max-hold', '1.5s', '--lease', '5m', '--min-hold', '1h'];
    const { child, untilPrinted, ended } = await startScript(script, ...flags);
    child.kill('SIGSTOP');
    await untilPrinted('term');
    child.kill('SIGCONT');
    expect((await ended).code).to.equal(124);
    expect(await fixture.redis.pttl(fixture.name)).to.be.within(3_000_000, 3_600_000);
  });
});
