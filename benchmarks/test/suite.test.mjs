import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
import { bench, entryOf, MOMENT } from './support/bench.mjs';

const failuresOf = ({ scenarios }) =>
  scenarios.flatMap(({ entries }) => entries.flatMap(({ failure }) => failure ?? []));

describe('the benchmark suite', () => {
  it('runs every default scenario, and writes JSON, a chart and Markdown', async () => {
    const run = await bench([...MOMENT, '--libraries', 'leasehold']);
    expect(run.code, run.stderr).to.equal(0);
    expect(run.scenarios.map(({ id }) => id).join(' ')).to.equal(
      'solo names contended processes handover contended-far query-far processes-far clients-far ' +
        'fair-clients-far permits-far names-cluster contended-replica waiters holds growth-holds ' +
        'growth-waiters tracking first-call worker-memory ' +
        'fair-solo fair-contended read-solo read-contended semaphore-solo semaphore-contended',
    );
    for (const scenario of run.scenarios) {
      const { samples } = entryOf(scenario, 'leasehold');
      expect(samples).to.have.length(1);
      expect(samples[0]).to.have.keys(scenario.metrics.map(({ key }) => key));
      for (const output of [run.stdout, run.svg, run.markdown]) {
        expect(output).to.include(scenario.title);
      }
      expect(run.stderr).to.include(`] ${scenario.id}\n`);
    }
    expect(run.stdout + run.svg + run.markdown).not.to.match(/NaN|undefined/);
    expect(run.markdown).to.include(`Node.js ${process.versions.node}`);
  });

  it('runs every peer with auto-pipelining on and off, and compares with the best', async () => {
    const run = await bench([...MOMENT, '--scenarios', 'contended']);
    expect(failuresOf(run)).to.deep.equal([]);
    const [{ entries, comparedWith, verdicts }] = run.scenarios;
    expect(entries.filter((it) => it.autoPipelining).map((it) => it.library)).to.deep.equal([
      'redis-semaphore',
      'redlock',
      'sesamecare-redlock',
      'node-redisson',
      'bare',
    ]);
    expect(entries).to.have.length(12);
    const rateOf = (library) => entryOf(run.scenarios[0], library).samples[0].rate;
    const best = (some) => Math.max(...entries.filter(some).map((it) => it.samples[0].rate));
    const rivals = ['redis-semaphore', 'sesamecare-redlock'];
    expect(rateOf(comparedWith)).to.equal(best((it) => rivals.includes(it.library)));
    const overAll = verdicts.find(({ against }) => against === 'best peer');
    expect(rateOf(overAll.comparedWith)).to.equal(best((it) => it.role === 'peer'));
    expect(verdicts.map((it) => it.library)).to.include.members(['leasehold-withlock']);
  });

  it("compares with another checkout's build in the same rounds", async () => {
    const checkout = fileURLToPath(new URL('../..', import.meta.url));
    const flags = [...MOMENT, '-s', 'solo', '-l', 'leasehold,leasehold-withlock', '--against'];
    const [solo] = (await bench([...flags, checkout])).scenarios;
    const rateOf = (library) => entryOf(solo, library).samples[0].rate;
    for (const id of ['leasehold', 'leasehold-withlock']) {
      const { library, value } = solo.verdicts.find((it) => it.comparedWith === `other-${id}`);
      expect(library).to.equal(id);
      expect(value.median).to.be.closeTo(rateOf(id) / rateOf(`other-${id}`), 1e-9);
    }
    const refused = await bench([...flags, `${checkout}docs`]);
    expect(refused.stderr).to.include('must be a checkout of Leasehold that has been built');
  });

  it('has Redisson only with a class path, and outlives a JVM that cannot start', async () => {
    const flags = [...MOMENT, '-s', 'solo,handover', '-l', 'leasehold,redisson'];
    expect((await bench(flags)).stderr).to.include('Choose from leasehold');

    const run = await bench(flags, undefined, { REDISSON_CLASSPATH: 'absent/redisson-4.7.0.jar' });
    expect(run.code, run.stderr).to.equal(0);
    expect(run.markdown).to.include('redisson 4.7.0');
    const [solo, handover] = run.scenarios;
    expect(entryOf(solo, 'redisson').failure.kind).to.equal('error');
    expect(handover.entries.map(({ library }) => library)).to.deep.equal(['leasehold']);
  });

  it('counts renewal requests in Redis', async () => {
    const flags = ['-s', 'holds', '-l', 'leasehold', '-d', '2500', '--scale', '0.0002'];
    const [sample] = entryOf((await bench(flags)).scenarios[0], 'leasehold').samples;
    expect(sample).to.include({ held: 20, lost: 0 });
    expect(sample.requests).to.be.above(0);
  });
});
