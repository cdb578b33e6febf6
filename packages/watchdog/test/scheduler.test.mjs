import { Alarm, Scheduler } from '@leasehold/watchdog';
import { expect } from 'chai';
import fc from 'fast-check';
import sinon from 'sinon';

describe('Scheduler', () => {
  it('rings each alarm at the time it was last set to, unless cancelled', () => {
    const change = fc.tuple(fc.nat(19), fc.option(fc.integer({ min: 1, max: 5_000 })));
    const property = fc.property(fc.array(change, { maxLength: 80, size: 'max' }), (changes) => {
      const clock = sinon.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
      try {
        const rung = new Map();
        const scheduler = new Scheduler({
          now: () => clock.now,
          ring: (alarm) => rung.set(alarm.id, rung.has(alarm.id) ? 'twice' : clock.now),
          keepsAlive: false,
        });
        const alarms = Array.from({ length: 20 }, (_, id) => Object.assign(new Alarm(), { id }));
        for (const [id, at] of changes) {
          if (at === null) scheduler.cancel(alarms[id]);
          else scheduler.set(alarms[id], at);
        }
        clock.runAll();
        expect(rung).to.deep.equal(new Map([...new Map(changes)].filter(([, at]) => at !== null)));
      } finally {
        clock.restore();
      }
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });
});
