import { once } from 'node:events';
import { expect } from 'chai';
import { useRedis } from '../../packages/core/test/support/fixture.mjs';

describe("a client on the user's connection", () => {
  const fixture = useRedis();

  it('keeps no timer after a hold that was long enough to be announced', async () => {
    const child = fixture.fork(new URL('support/idle-client.mjs', import.meta.url));
    const [timers] = await once(child, 'message');
    expect(timers).to.deep.equal([]);
  });
});
