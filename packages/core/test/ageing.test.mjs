import { expect } from 'chai';
import { Ageing } from '../dist/util/ageing.js';

describe('Ageing', () => {
  it('sets no timer once it is closed, as for a call on a closed client', () => {
    const timers = new Set();
    const clock = {
      now: () => 0,
      setTimeout() {
        const timer = { unref: () => timer };
        timers.add(timer);
        return timer;
      },
      clearTimeout: (timer) => timers.delete(timer),
    };
    const [open, closed] = [new Ageing(clock, 1_000), new Ageing(clock, 1_000)];
    closed.close();
    closed.add({ startedAt: 0 });
    expect(timers.size).to.equal(0);
    open.add({ startedAt: 0 });
    expect(timers.size).to.equal(1);
  });
});
