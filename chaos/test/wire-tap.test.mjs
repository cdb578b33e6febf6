import { setImmediate as nextTurn } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { WireTap } from '../dist/worker/wire-tap.js';

describe('the wire tap', () => {
  let now;
  let tap;
  beforeEach(() => (tap = new WireTap(() => now)));

  async function send(at, words, answers) {
    now = at;
    const args = ['sha', '3', 'key', 'key', 'key', 'publish', ...words];
    tap.onCommand('evalsha', args, Promise.resolve(answers));
    await nextTurn();
  }

  const groundOf = (owner) => tap.evidence.of('key', owner, 99);
  const asked = () => ['a', 'b', 'c'].filter((owner) => groundOf(owner).way === 'asked');
  const waiter = ['line', 4, 'a', 2_400, 'client 1 2000 0 joins waits'];
  const inLine = (at, answer) => send(at, ['acquireInLine 1 5 1', ...waiter], [[answer, 0, 0, 5]]);
  const tell = (message = 'a 2000') =>
    tap.onMessage('leasehold_waiting:{key}:lock:client', message);

  it('counts a renewal, but not a look that shares its batch', async () => {
    const batch = ['renew 1 2 2', 'a', 1_500, 'b:write', 1_500, 'describe 1 1 1', 'c'];
    await send(7, batch, [0, 0, [5, 1, 1]]);
    expect(asked()).to.deep.equal(['a', 'b']);
  });

  it('does not take a renewal for no time as one', async () => {
    const renewed = [];
    tap.onRenewal = ({ actions }) => renewed.push(...actions.map(({ args }) => args[0]));
    await send(7, ['renew 1 2 2', 'a', 0, 'b', 1_500], [0, 0]);
    await until(() => renewed.length > 0);
    expect(renewed).to.deep.equal(['b']);
    expect(asked()).to.deep.equal(['b']);
  });

  it('dates an answer that may come from a receipt by the first copy', async () => {
    const extend = async (at, receipt, reply) => {
      now = at;
      const keys = ['key', 'taker', `leasehold_receipt:${receipt}`];
      tap.onCommand('evalsha', ['sha', '3', ...keys, 'publish', 'extend 3 2 1', 'a', 900], reply);
      await nextTurn();
    };
    await extend(5, 'one', new Promise(() => {}));
    await extend(7, 'one', Promise.resolve([1]));
    expect(groundOf('a').sentAt).to.equal(5);
    await extend(9, 'two', Promise.resolve([1]));
    expect(groundOf('a').sentAt).to.equal(9);
  });

  it('counts neither a refusal nor an error', async () => {
    await send(7, ['acquire 1 2 3', 'a', 1_500, 'b', 1_500, 'c', 1_500], [-9, 0, 'OOM']);
    expect(asked()).to.deep.equal(['b']);
  });

  it('does not take a note for an action', async () => {
    await send(7, ['recordHolds 1 3 1', 'renew 1 2 1', 'a', 0], [0]);
    expect(asked()).to.deep.equal([]);
  });

  it("dates a direct grant from its place's first request, and a claimed one from the claim", async () => {
    await inLine(7, -9);
    await inLine(8, -9);
    tell();
    expect(groundOf('a')).to.deep.equal({ way: 'granted', sentAt: 7, term: 2_000, toldAt: 99 });
    expect(groundOf('b')).to.deep.equal({ way: 'relayed', sentAt: 7, term: 2_000, toldAt: 99 });
    await inLine(9, 0);
    expect(groundOf('a')).to.deep.equal({ way: 'claimed', sentAt: 9 });
  });

  it('takes no call to attempt for a grant', async () => {
    await inLine(7, -9);
    tell('a 0');
    await inLine(9, 0);
    expect(groundOf('a')).to.deep.equal({ way: 'asked', sentAt: 9 });
  });

  it('counts a hand-over for its waiter, and not for the holder that it releases', async () => {
    await send(7, ['handOverInLine 1 6 1', ...waiter, 'b'], [[0, 0, 0, 0]]);
    expect([groundOf('a').way, groundOf('b').way]).to.deep.equal(['handed', 'relayed']);
  });

  it("takes no flight's shared result for a grant", async () => {
    await send(7, ['acquireInLine 1 5 1', ...waiter], [[0, 'shared', 'b', '1']]);
    expect(asked()).to.deep.equal([]);
  });

  it('forgets a grant that a later answer denies', async () => {
    await inLine(7, -9);
    tell();
    await inLine(8, -9);
    expect(groundOf('a')).to.deep.equal({ way: 'relayed', sentAt: 0 });
  });

  it('knows when a request was first sent, though only its copy was answered', async () => {
    const request = ['acquire 1 2 1', 'a', 1_500];
    await send(5, request, [-9]);
    await send(7, request, new Promise(() => {}));
    await send(9, request, [0]);
    expect(groundOf('a').sentAt).to.equal(9);
    expect(tap.evidence.firstAskedBy('key', 'a')).to.equal(7);
  });

  it('knows when a grant was first made, though it was run again for a replica', async () => {
    const request = ['acquire 1 2 1', 'a', 1_500];
    await send(5, request, [0]);
    await send(9, request, [0]);
    expect(tap.evidence.firstAskedBy('key', 'a')).to.equal(5);
  });

  it('dates a successor from the last swap that found the lock', async () => {
    await send(7, ['swap 1 7 1', 'line', 4, 'a', 'b', 2_400, 1, 'channel'], [1]);
    await send(8, ['swap 1 7 1', 'line', 4, 'b', 'c', 2_400, 1, 'channel'], [-1]);
    expect(tap.evidence.isSwapSent('key', 'c')).to.equal(true);
    expect(groundOf('d')).to.deep.equal({ way: 'relayed', sentAt: 7 });
  });
});
