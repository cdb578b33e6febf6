import { expect } from 'chai';
import { promptly } from '../../core/test/counters/support/helpers.mjs';
import { takeOff, untilRefused } from '../../core/test/single-flight/support/helpers.mjs';
import { failsWith } from '../../core/test/support/fixture.mjs';
import { expectFailure, useCli } from './support/cli.mjs';

describe('the command on other primitives than locks', () => {
  const fixture = useCli();
  const printed = async (...args) => (await fixture.cli(...args)).stdout;

  it('shows and frees the permits of a declared size', async () => {
    const { name } = fixture;
    const semaphore = fixture.client().getPermitExpirableSemaphore(name, { permits: 3 });
    const [id] = await semaphore.acquire({ permits: 3, lease: 600_000 });
    expect(await printed('list', name)).to.match(/ semaphore .* 3 permits\n$/);
    expect(await printed('inspect', name)).to.include(`permit ${id}\n`);

    expect(await printed('unlock', name, '--force', '--owner', id)).to.include('others still hold');
    expectFailure(await fixture.cli('unlock', name, '--force', '--owner', id), 75, /not held by/);
    expect(await semaphore.acquiredPermits()).to.equal(2);

    const waiting = semaphore.acquire({ permits: 3 });
    expect(await printed('unlock', name, '--force')).to.include('Unlocked');
    expect(await promptly(waiting)).to.have.length(3);
  });

  it('shows who runs a single flight, and has the next caller run', async () => {
    const { name } = fixture;
    const flight = fixture.client({ watchdogTimeout: 600_000 }).getSingleFlight(name);
    const runner = await takeOff(flight);
    const next = flight.run(() => 'next');
    await untilRefused(flight);
    expect(await printed('inspect', name)).to.include(runner.hold.owner);
    expect(await printed('unlock', name, '--force', '--owner', runner.hold.owner)).to.include(
      'Unlocked',
    );
    expect(await promptly(next)).to.equal('next');
    runner.finish('late');
    await failsWith('LOCK_LOST', runner.result);
  });
});
