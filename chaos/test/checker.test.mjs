import { expect } from 'chai';
import { RESPONSE_TIMEOUT } from '../dist/settings.js';
import { FencedStore } from '../dist/store.js';
import { call, crash, fails, hold, passes } from './support/histories.mjs';

describe('the checker', () => {
  describe('exclusion', () => {
    it('refuses two holders of one name, however brief and in any order', () => {
      passes({ holds: [hold(0, 10), hold(10, 20), hold(5, 15, { name: 'other' })] });
      fails('exclusion', { holds: [hold(9.999, 20), hold(0, 10)] });
      fails('exclusion', { holds: [hold(0, 10), hold(5, 5)] });
    });

    it('lets readers share, but not with a writer', () => {
      const readers = [0, 1, 2].map((from) => hold(from, 10, { mode: 'shared' }));
      passes({ holds: readers });
      fails('exclusion', { holds: [...readers, hold(9, 12)] });
      fails('exclusion', { holds: [...readers, hold(-5, 0.5)] });
    });

    it('counts permits', () => {
      const permits = [0, 1, 2].map((from) => hold(from, 10, { mode: 'permit' }));
      passes({ holds: permits.slice(1) });
      fails('exclusion', { holds: permits });
    });
  });

  describe('an overlap beside a fault', () => {
    const holds = [hold(1_000, 1_600, { id: '1.0#1' }), hold(1_300, 1_400)];

    it("is Redis's after a restart or an unacknowledged failover inside the hold", () => {
      passes({ holds, faults: [crash('restart', 1_100)] }, 1);
      passes({ holds, faults: [crash('restart', 1_100)], replicas: 'one' }, 1);
      passes({ holds, faults: [crash('failover', 1_100)], replicas: 'off' }, 1);
    });

    it("is Redis's when the lost grant reached its caller last", () => {
      const delayed = hold(1_350, 1_500, { requestedAt: 1_000 });
      passes({ holds: [delayed, hold(1_300, 1_400)], faults: [crash('restart', 1_100)] }, 1);
    });

    it('is not excused by an acknowledged failover, or by any other fault', () => {
      fails('exclusion', { holds, faults: [crash('failover', 1_100)], replicas: 'one' });
      for (const kind of ['switchover', 'move-slot', 'pause', 'silence']) {
        fails('exclusion', { holds, faults: [crash(kind, 1_100)] });
      }
    });

    it('is not excused by a crash before the hold, after the overlap began, or elsewhere', () => {
      fails('exclusion', { holds, faults: [crash('restart', 990)] });
      fails('exclusion', { holds, faults: [crash('restart', 1_310)] });
      fails('exclusion', { holds, faults: [crash('failover', 1_100, ['other'])], replicas: 'off' });
    });

    it('is not excused between two holders who both came after the crash', () => {
      const faults = [crash('restart', 1_100)];
      fails('exclusion', { holds: [...holds, hold(1_350, 1_360)], faults });
    });
  });

  describe('notice', () => {
    const failover = { faults: [crash('failover', 1_100)], replicas: 'off' };
    const successor = hold(1_300, 1_400);

    it('is due at the first renewal that Redis answers', () => {
      const renewed = (renewedAt) => hold(1_000, 1_600, { renewedAt });
      passes({ holds: [renewed(1_050), successor], ...failover }, 1);
      fails('notice', { holds: [renewed(1_200), successor], ...failover });
    });

    it('is due within a lease, even for a paused holder', () => {
      const stalls = [{ process: '0.0', from: 1_000, until: 2_700 }];
      passes({ holds: [hold(1_000, 2_600), successor], ...failover }, 1);
      fails('notice', { holds: [hold(1_000, 2_700), successor], ...failover, stalls });
    });

    it('is due after a restart even without an overlap, while a failover may keep the hold', () => {
      const holds = [hold(1_000, 3_000, { renewedAt: 2_500 })];
      passes({ holds, ...failover });
      fails('notice', { holds, faults: [crash('restart', 1_100)] });
    });

    it('is due a lease after the last request that Redis answered, even without a fault', () => {
      passes({ holds: [hold(0, 2_000, { confirmedAt: 500 })] });
      fails('notice', { holds: [hold(0, 2_001, { confirmedAt: 500 })] });
    });

    it('is due after a restart before the same client is granted anything else', () => {
      const faults = [crash('restart', 1_100)];
      const beside = (more) => ({
        faults,
        holds: [hold(1_000, 1_600), hold(1_300, 1_400, { name: 'fair', ...more })],
      });
      fails('notice', beside());
      passes(beside({ id: '1.0#1' }));
      passes(beside({ name: 'hot' }));
      passes(beside({ requestedAt: 1_050 }));
    });

    it('must abort the signal', () => {
      passes({ holds: [hold(0, 10, { signalled: true })] });
      fails('notice', { holds: [hold(0, 10, { signalled: false })] });
    });
  });

  describe('fencing', () => {
    /** Two holders read, and then both write. */
    function race(firstToken, secondToken) {
      const writes = [];
      const store = new FencedStore(writes, () => 1_200);
      const accesses = [firstToken, secondToken].map((token) => ({ name: 'lock', token }));
      const values = accesses.map((access) => store.access(access));
      accesses.forEach((access, index) => store.access({ ...access, value: values[index] + 1 }));
      return writes;
    }

    it("holds when the store refuses the old holder's write", () => {
      const writes = race(1, 2);
      expect(writes.map(({ accepted }) => accepted)).to.deep.equal([false, true]);
      passes({ writes });
    });

    it('fails when a fenced write is overwritten, even after a restart', () => {
      fails('fencing', { writes: race(1, 1), faults: [crash('restart', 1_100)] });
    });

    it('promises nothing without tokens', () => {
      passes({ writes: race(undefined, undefined) });
    });
  });

  describe('tokens', () => {
    const inTurn = (...tokens) =>
      tokens.map((token, turn) => hold(turn * 10, turn * 10 + 5, { token }));

    it('must rise, even across a restart', () => {
      passes({ holds: inTurn(1, 2, 9) });
      fails('tokens', { holds: inTurn(1, 1) });
      fails('tokens', { holds: inTurn(5, 7, 6), faults: [crash('restart', 16)] });
    });

    it('may be lower if it may have been drawn first, on the other side of a split', () => {
      const holds = [hold(100, 110, { token: 9 }), hold(200, 210, { token: 8, firstAskedAt: 50 })];
      const splitUntil = (by) => ({ ...crash('split-brain', 0), stranded: { workers: [1], by } });
      passes({ holds, faults: [splitUntil(300)] });
      fails('tokens', { holds, faults: [splitUntil(40)] });
      fails('tokens', {
        holds: [holds[0], { ...holds[1], firstAskedAt: 150 }],
        faults: [splitUntil(300)],
      });
    });

    it('may arrive out of order if the requests overlapped, but never twice', () => {
      const delayed = (token) => hold(20, 25, { token, requestedAt: -1 });
      passes({ holds: [...inTurn(5), delayed(4)] });
      fails('tokens', { holds: [...inTurn(5), delayed(5)] });
    });
  });

  describe('deadlines', () => {
    const lateBy = (late, more) => [
      call({ from: 1_000, wait: 200, until: 1_200 + RESPONSE_TIMEOUT + late, ...more }),
    ];

    it('are the wait plus the response timeout, settled or not', () => {
      passes({ calls: lateBy(0) });
      fails('deadlines', { calls: lateBy(41) });
      fails('deadlines', { calls: lateBy(41, { outcome: 'pending' }) });
    });

    it("stretch by the caller's own stalls during the call, and no further", () => {
      const calls = lateBy(500);
      const stall = { process: '0.0', from: 1_100, until: 1_600 };
      passes({ calls, stalls: [stall] });
      fails('deadlines', { calls, stalls: [{ ...stall, until: 1_500 }] });
      fails('deadlines', { calls, stalls: [{ ...stall, process: '1.0' }] });
      fails('deadlines', { calls, stalls: [{ ...stall, from: 0, until: 1_100 }] });
    });
  });

  it('refuses a crash, and an error that no fault explains', () => {
    passes({ calls: [call({ outcome: 'REDIS_UNAVAILABLE' })] });
    fails('errors', { calls: [call({ outcome: 'LOCK_NOT_HELD' })] });
    fails('errors', { crashes: ['worker 1.0 ended with 1'] });
  });

  it('refuses a re-entry that waits for its own holder', () => {
    passes({ calls: [call({ action: 're-enter', outcome: 'LOCK_LOST' })] });
    fails('reentry', { calls: [call({ action: 're-enter', outcome: 'LOCK_TIMEOUT' })] });
  });

  it('refuses a lock that some worker cannot get in the end', () => {
    const timedOut = call({ action: 'recover', process: '1.0', outcome: 'LOCK_TIMEOUT' });
    fails('recovery', { recovered: ['0.0'], calls: [timedOut] });
  });

  it('refuses leftovers', () => {
    fails('leftovers', { leftovers: ['lock has no expiry'] });
  });
});
