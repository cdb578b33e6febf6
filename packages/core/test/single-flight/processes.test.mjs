import { once } from 'node:events';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { useRedis } from '../support/fixture.mjs';

const helper = (file) => new URL(`support/${file}.mjs`, import.meta.url);

describe('200 callers of a single flight in four processes', () => {
  const t = useRedis();

  /** Resolves once one of them runs and the rest wait. */
  async function startCallers() {
    const runners = [];
    const parties = Array.from({ length: 4 }, () => {
      const party = { child: t.fork(helper('callers'), { count: 50 }) };
      party.child.on('message', (message) => {
        Object.assign(party, message);
        if (message.isRunning) runners.push(party);
      });
      return party;
    });
    await until(() => runners[0] && parties.every(({ isWaiting }) => isWaiting), 40_000);
    return { parties, runners };
  }

  async function resultsOf(parties) {
    await until(() => parties.every(({ results }) => results));
    return parties.flatMap(({ results }) => results);
  }

  const copies = (count, { child }) => Array(count).fill({ pid: child.pid });

  it('run the function once, and all get its result', async () => {
    const { parties, runners } = await startCallers();
    runners[0].child.send('finish');
    expect(await resultsOf(parties)).to.eql(copies(200, runners[0]));
    expect(runners).to.have.length(1);
  });

  it('have the next run if the runner throws, which fails it alone', async () => {
    const { parties, runners } = await startCallers();
    runners[0].child.send('throw');
    (await until(() => runners[1])).child.send('finish');
    const results = await resultsOf(parties);
    expect(results.filter((result) => result !== 'broken')).to.eql(copies(199, runners[1]));
    expect(runners).to.have.length(2);
  });

  it('have the next run if the runner is killed', async () => {
    const { parties, runners } = await startCallers();
    runners[0].child.kill('SIGKILL');
    (await until(() => runners[1])).child.send('finish');
    const survivors = parties.filter((party) => party !== runners[0]);
    expect(await resultsOf(survivors)).to.eql(copies(150, runners[1]));
    expect(runners).to.have.length(2);
  });
});

describe('100,000 one-off names of semaphores, and as many of flights', () => {
  const t = useRedis();

  it('leave no key in Redis, and nothing on the heap', async () => {
    const child = t.fork(
      helper('one-off-names'),
      { count: 100_000 },
      { execArgv: ['--expose-gc'] },
    );
    const [report] = await Promise.race([once(child, 'message'), once(child, 'exit')]);
    // A name's text alone would be several times this.
    expect(report.bytesPerName).to.be.below(8);
    await until(async () => (await t.keys()).length === 0);
  }).timeout(240_000);
});
