import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect } from 'chai';
import { WireTap } from '../dist/worker/wire-tap.js';

describe('the wire tap', () => {
  /** Gives the owners that one answered batch counts as a request for. */
  async function ownersIn(...words) {
    const tap = new WireTap(() => 7);
    const sender = { sendCommand: () => undefined };
    tap.attach(sender);
    const args = ['sha', '1', 'key', 'publish', ...words];
    sender.sendCommand({ name: 'evalsha', args, promise: Promise.resolve([]) });
    await nextTurn();
    return ['a', 'b', 'c'].filter((owner) => tap.lastRequestFor(owner) === 7);
  }

  it('counts a renewal, but not a look that shares its batch', async () => {
    const batch = ['renew 1 2 2', 'a', 1_500, 'b:write', 1_500, 'describe 1 1 1', 'c'];
    expect(await ownersIn(...batch)).to.deep.equal(['a', 'b']);
  });

  it('does not take a note for an action', async () => {
    expect(await ownersIn('recordHolds 1 3 1', 'renew 1 2 1', 'a', 0)).to.deep.equal([]);
  });
});
