import { setImmediate as nextTurn } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { promptly } from '../counters/support/helpers.mjs';
import { failsWith } from '../support/fixture.mjs';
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

  describe("a flight's forget()", () => {
    const keep = 600_000;
    // A client's first request is run again once it finds a replica, and then its receipt stays.
    const mayStay = (key) =>
      fixture.deployment.address.topology === 'sentinel' && /receipt/.test(key);
    const untilNoKey = () => until(async () => (await keys()).every(mayStay));

    for (const suffix of ['', '{tag}', 'a}b']) {
      it(`drops a kept result, and leaves no key: name${suffix}`, async () => {
        const [ours, theirs] = [open(fixture.name + suffix), open(fixture.name + suffix)];
        expect(await theirs.forget()).to.equal(false);
        await untilNoKey();
        await ours.run(() => 'old', { keep });
        expect([await theirs.forget(), await theirs.forget()]).to.eql([true, false]);
        await untilNoKey();
        expect(await ours.run(() => 'new', { keep })).to.equal('new');
        expect(await theirs.run(mustNotRun)).to.equal('new');
      });
    }

    it('keeps a run that has begun from storing anything, however that ends', async () => {
      const other = open();
      for (const end of ['finish', 'fail']) {
        const runner = await takeOff(open(), { keep });
        expect([await other.forget(), await other.forget()]).to.eql([true, false]);
        runner[end]('old');
        expect(await runner.result.catch((reason) => reason)).to.equal('old');
        await untilNoKey();
      }
    });

    it('leaves a run to those who were waiting, and has later callers share the next', async () => {
      const flights = [open(), open()];
      const ask = async (work) => {
        const calls = [...flights, ...flights].map((flight) => flight.run(work, { keep }));
        await Promise.all(flights.map(untilRefused));
        return calls;
      };
      let runs = 0;
      const runner = await takeOff(flights[0], { keep });
      const earlier = await ask(mustNotRun);
      await open().forget();
      const later = await ask(async () => {
        runs++;
        // Or a waiter that is slow to come would get this result in place of the old one.
        await Promise.allSettled(earlier);
        return `new ${runs}`;
      });
      expect(runs, 'runs beside the forgotten one').to.equal(0);
      runner.finish('old');
      expect(await promptly(Promise.all([runner.result, ...earlier]))).to.eql(Array(5).fill('old'));
      expect(await promptly(Promise.all(later))).to.eql(Array(4).fill('new 1'));
      expect(await open().run(mustNotRun)).to.equal('new 1');
    });

    it('gives nobody a result from before a write, while readers and writers race', async () => {
      let [version, forgotten, running, reads] = [0, 0, 0, 0];
      async function load() {
        const seen = version;
        expect(++running, 'runners').to.equal(1);
        await nextTurn();
        running--;
        return seen;
      }
      async function read(flight) {
        for (; forgotten < 15; reads++) {
          const least = forgotten;
          expect(await flight.run(load, { keep })).to.be.at.least(least);
          await nextTurn();
        }
      }
      async function write(flight) {
        while (version < 15) {
          const [written, readsBefore] = [++version, reads];
          await flight.forget();
          forgotten = written;
          // Every other write follows at once, and so tends to find a run under way.
          if (written % 2 === 0) await until(() => reads > readsBefore + 4);
        }
      }
      const readers = [open(), open()];
      await Promise.all([...[...readers, ...readers].map(read), write(open())]);
    });

    it("refuses a name that is an application's data", async () => {
      await fixture.redis.set(fixture.name, 'data');
      await failsWith('KEY_CONFLICT', open().forget());
      expect(await keys()).to.eql([fixture.name]);
      expect(await fixture.redis.get(fixture.name)).to.equal('data');
    });
  });
}
