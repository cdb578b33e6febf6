import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { promptly } from '../counters/support/helpers.mjs';
import { mustNotRun, takeOff, untilRefused } from '../single-flight/support/helpers.mjs';

/** It needs no faults, so it runs on the mock too. */
export function singleFlight(fixture) {
  const open = (name = fixture.name) => fixture.client().getSingleFlight(name);
  const keys = async () => (await fixture.keys()).filter((key) => key.includes(fixture.name));

  for (const suffix of ['', '{tag}', 'a}b']) {
    it(`shares a flight's result with those who asked meanwhile, and no others: name${suffix}`, async () => {
      const [ours, theirs] = [open(fixture.name + suffix), open(fixture.name + suffix)];
      const value = { text: 'é😀"\\\n\0\ud800', list: [1.5, null, true], big: 2 ** 53 - 1 };
      const runner = await takeOff(ours);
      const waits = [ours, theirs, theirs, theirs].map((flight) => flight.run(mustNotRun));
      await Promise.all([ours, theirs].map(untilRefused));
      runner.finish(value);
      const results = await promptly(Promise.all([runner.result, ...waits]));
      expect(results).to.eql(Array(5).fill(value));
      expect(new Set([value, ...results]).size).to.equal(6);
      expect(await theirs.run(() => 'afresh')).to.equal('afresh');
    });
  }

  it('has the next caller run when a flight throws', async () => {
    const runner = await takeOff(open());
    const next = open();
    let runs = 0;
    const work = async () => {
      await untilRefused(open());
      return ++runs;
    };
    const waiting = next.run(work, { keep: 60_000 });
    const other = open().run(work, { keep: 60_000 });
    await untilRefused(next);
    runner.fail('broken');
    expect(await runner.result.catch((reason) => reason)).to.equal('broken');
    expect(await promptly(Promise.all([waiting, other]))).to.eql([1, 1]);
  });

  it('keeps any JSON for later callers, and then leaves no key', async () => {
    const [ours, theirs] = [open(), open()];
    expect(await ours.run(() => 'not kept')).to.equal('not kept');
    expect(await keys()).to.eql([]);
    await ours.run(() => 'kept', { keep: 1_500 });
    expect(await theirs.run(mustNotRun, { wait: 0 })).to.equal('kept');
    await until(async () => (await keys()).length === 0);

    for (const [index, value] of [undefined, null, '', 0, -7, false, 'undefined', []].entries()) {
      const flight = open(fixture.name + index);
      await flight.run(() => value, { keep: 60_000 });
      expect(await flight.run(mustNotRun)).to.eql(value);
    }
  });
}
