import { once } from 'node:events';
import { expect } from 'chai';
import { useRedis } from '../support/fixture.mjs';

const watchdogTimeout = 9_000;

describe('a renewal that is answered after it has timed out', () => {
  const fixture = useRedis();

  for (const [renewer, blocks] of [
    ['main thread', false],
    ['worker', true],
  ]) {
    it(`still tells the ${renewer} that the hold is gone`, async () => {
      const { address, proxy } = await fixture.deployment.throughProxy();
      fixture.defer(() => proxy.stop());
      let renewals = 0;
      proxy.onRequest = (text, link) => {
        if (!/\nrenew \d/.test(text) || !text.includes(`\n${watchdogTimeout}\r`)) return;
        if (++renewals === 1) return link.replies.hold();
        // The second shows that the first has timed out, and never reaches Redis.
        link.requests.hold();
        link.replies.resume();
      };
      const script = new URL('children/unanswered.mjs', import.meta.url);
      const child = fixture.fork(script, { address, watchdogTimeout, blocks });
      await once(child, 'message');
      const told = once(child, 'message');
      await fixture.redis.del(fixture.name);
      expect((await told)[0]).to.include('Redis no longer has it');
      expect(renewals).to.be.at.least(2);
    });
  }
});
