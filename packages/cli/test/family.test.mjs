import { expect } from 'chai';
import { promptly } from '../../core/test/counters/support/helpers.mjs';
import { untilOnRecord } from '../../core/test/long/support.mjs';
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
    await untilOnRecord(fixture.client(), name);
    expect(await printed('list', name)).to.match(
      / semaphore .* 3 permits: .* pid \d+.* and 2 more\n$/,
    );
    expect(await printed('inspect', name)).to.include(`permit ${id}\n`);

    expect(await printed('unlock', name, '--force', '--owner', id)).to.include('others still hold');
    expectFailure(await fixture.cli('unlock', name, '--force', '--owner', id), 75, /not held by/);
    expect(await semaphore.acquiredPermits()).to.equal(2);

    const waiting = semaphore.acquire({ permits: 3 });
    expect(await printed('unlock', name, '--force')).to.include('Unlocked');
    expect(await promptly(waiting)).to.have.length(3);
  });

  it('frees the permits of a stored size, and keeps the size', async () => {
    const { name } = fixture;
    const semaphore = fixture.client().getPermitExpirableSemaphore(name);
    await semaphore.trySetPermits(3);
    await semaphore.acquire({ permits: 2, lease: 600_000 });
    expect(await printed('unlock', name, '--force')).to.include('Unlocked');
    expect(await semaphore.availablePermits()).to.equal(3);
  });

  it("shows a flight's kept result, and drops it", async () => {
    const { name } = fixture;
    const flight = fixture.client().getSingleFlight(name);
    await flight.run(() => 'old', { keep: 600_000 });
    expect(await printed('inspect', name)).to.match(/^result +5 bytes, kept for [\d.]+ s more$/m);
    expect(await printed('unlock', name, '--force')).to.equal(
      `Dropped the kept result of ${name}.\n`,
    );
    expect(await printed('inspect', name)).not.to.include('result');
    expect(await flight.run(() => 'new')).to.equal('new');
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
