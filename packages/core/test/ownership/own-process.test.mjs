import { once } from 'node:events';
import { expect } from 'chai';
import { useRedis } from '../support/fixture.mjs';

describe('following a bare lock()', () => {
  const t = useRedis();

  async function run(scenario) {
    const script = new URL('support/own-process.mjs', import.meta.url);
    const child = t.fork(script, { scenario }, { execArgv: ['--expose-gc'] });
    const ended = once(child, 'exit').then(([code]) => [`The child ended with ${code}`]);
    return (await Promise.race([once(child, 'message'), ended]))[0];
  }

  it('is one for two copies of one version', async () => {
    expect(await run('twins')).to.deep.equal({
      areTwo: true,
      again: [true, true],
      inGroup: true,
      underLocked: `${t.name}0`,
    });
  });

  it("lets two versions know each other's errors and @Locked holds", async () => {
    expect(await run('strangers')).to.deep.equal({
      isKnown: [true, true, false, false],
      isOwn: [false, true],
      underLocked: [t.name, t.name],
    });
  });

  it('works for two versions of the package, each under a hold of the other', async () => {
    const round = {
      underWithLock: 'done',
      innerAgain: 'done',
      innerUnlock: 'done',
      outerAgain: 'done',
      outerUnlock: 'done',
      isLocked: false,
    };
    expect(await run('copies')).to.deep.equal({ areTwo: true, rounds: [round, round] });
  });

  it('keeps no old link of a promise queue alive', async () => {
    expect(await run('queue')).to.equal(0);
  });
});
