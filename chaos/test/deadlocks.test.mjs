import { call, fails, hold, passes } from './support/histories.mjs';

/** Each flow is `[held, wanted, end of its wait, outcome, more for its hold]`, in its own worker. */
function flows(...each) {
  const holds = each.map(([name, , until, , more], worker) =>
    hold(0, until, { name, owner: `owner ${worker}`, ...more }),
  );
  const calls = each.map(([, name, until, outcome = 'ok'], worker) => {
    const under = [holds[worker].id];
    return call({ process: `${worker}.0`, name, under, from: 100, until, wait: 9_000, outcome });
  });
  return { holds, calls };
}

const pause = (worker, from, until) => ({ kind: 'pause', worker, from, until });

describe('the check of deadlocks', () => {
  const victim = ['a', 'b', 2_000, 'DEADLOCK'];

  it('accepts a victim in a cycle of two or three, but not in a chain', () => {
    passes(flows(victim, ['b', 'a', 2_010]));
    passes(flows(victim, ['b', 'c', 2_020], ['c', 'a', 2_010]));
    fails('deadlocks', flows(victim, ['b', 'c', 2_020]));
    fails('deadlocks', flows(victim, ['b', 'c', 2_020], ['c', 'b', 2_010]));
  });

  it('refuses a victim of a cycle that had ended, with more leeway beside a fault', () => {
    const timedOut = flows(victim, ['b', 'a', 1_500, 'LOCK_TIMEOUT']);
    fails('deadlocks', timedOut);
    fails('deadlocks', flows(victim, ['b', 'a', 2_010, 'ok', { until: 1_500 }]));
    const faults = [pause(1, 1_400, 6_000)];
    passes({ ...timedOut, faults });
    fails('deadlocks', { ...flows(['a', 'b', 5_000, 'DEADLOCK'], ['b', 'a', 1_500]), faults });
  });

  it('refuses two victims in one cycle, whatever the faults', () => {
    const faults = [pause(1, 1_400, 1_900)];
    fails('deadlocks', { ...flows(victim, ['b', 'a', 2_010, 'DEADLOCK']), faults });
  });

  it('refuses an event that tells of anything but a cycle that stood', () => {
    const first = { name: 'b', owner: 'owner 1', waitsFor: 'a' };
    const second = { name: 'a', owner: 'owner 0', waitsFor: 'b' };
    const told = (more) => ({
      ...flows(victim, ['b', 'a', 2_010]),
      alarms: [{ at: 1_900, process: '1.0', cycle: [first, second], ...more }],
    });
    passes(told());
    for (const wrong of [
      { at: 50 },
      { at: 2_500 },
      { process: '0.0' },
      { cycle: [] },
      { cycle: [first] },
      { cycle: [first, { ...second, owner: 'owner 2' }] },
      { cycle: [first, { ...second, waitsFor: 'c' }] },
    ]) {
      fails('deadlocks', told(wrong));
    }
  });

  it('refuses a cycle that stands for long while nothing is amiss', () => {
    const long = flows(['a', 'b', 8_000, 'LOCK_TIMEOUT'], ['b', 'a', 8_010]);
    fails('deadlocks', long);
    fails('deadlocks', { ...long, faults: [pause(2, 3_000, 3_100)] });
    fails('deadlocks', { ...long, faults: [pause(1, 200, 300)] });
    passes({ ...long, faults: [pause(1, 3_000, 3_100)] });
    passes({ ...long, stalls: [{ process: '1.0', from: 1_000, until: 5_000 }] });
    passes(flows(['a', 'b', 8_000], ['b', 'c', 8_000]));
  });
});
