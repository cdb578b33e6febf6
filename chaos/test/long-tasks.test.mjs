import { call, crash, fails, hold, passes } from './support/histories.mjs';

const pause = (worker, from, until = from + 100) => ({ kind: 'pause', worker, from, until });
const waiter = (until) => call({ primitive: 'stall', process: '1.0', wait: 9_000, until });

describe('the check of the watchdog', () => {
  const block = { process: '0.0', from: 20, until: 4_000 };
  const lost = (terms, { stalls = [], ...more } = {}) => ({
    holds: [hold(10, 1_500, { signalled: true, lostAt: 4_000, ...terms })],
    blocks: [block],
    stalls: [block, ...stalls],
    ...more,
  });

  it('refuses a loss to a blocked loop, or to nothing', () => {
    fails('watchdog', lost());
    fails('watchdog', lost({ maxStall: 5_000 }));
    fails('watchdog', { holds: lost().holds });
  });

  it('lets a hold end at a limit that its caller set', () => {
    for (const terms of [
      { maxStall: 3_900 },
      { maxStall: 0 },
      { isFixed: true },
      { maxHold: 1_500 },
    ]) {
      passes(lost(terms));
    }
  });

  it("excuses a loss only by a fault of the holder's or the servers'", () => {
    passes(lost({}, { faults: [pause(0, 1_000)] }));
    passes(lost({}, { faults: [crash('restart', 1_400)] }));
    const harmless = [
      pause(1, 1_000),
      pause(0, -3_000),
      { ...pause(0, 20), kind: 'block' },
      { kind: 'flush-scripts', from: 50, until: 60 },
    ];
    fails('watchdog', lost({}, { faults: harmless }));
  });

  it("or by one that came while a multi-lock's earlier member was held", () => {
    const faults = [{ kind: 'clock-step', from: -200, until: -100 }];
    fails('watchdog', lost({}, { faults }));
    passes(lost({ groupRequestedAt: -300 }, { faults }));
  });

  it('or by a machine too busy to run the proxies or the worker thread', () => {
    for (const process of ['coordinator', '0.0 thread']) {
      passes(lost({}, { stalls: [{ process, from: 100, until: 900 }] }));
      fails('watchdog', lost({}, { stalls: [{ process, from: 100, until: 300 }] }));
    }
  });

  it('does not excuse it by a slow replica, unless one is required', () => {
    const faults = [{ ...crash('lagging-failover', 5_000), from: 0 }];
    fails('watchdog', lost({}, { faults }));
    passes(lost({}, { faults, replicas: 'one' }));
  });
});

describe('the check of stalls', () => {
  const stalled = (maxStall, until, more) => ({
    primitive: 'stall',
    ...more,
    holds: [
      hold(10, until, { maxStall, block: { from: 20, until: 4_000 } }),
      ...(more?.holds ?? []),
    ],
  });

  it('refuses a hold that is valid more than a lease past the limit, whatever the faults', () => {
    passes(stalled(500, 2_020));
    fails('stalls', stalled(500, 2_021, { faults: [pause(0, 1_000)] }));
  });

  it('refuses a lock that then keeps a waiter out', () => {
    passes(stalled(500, 2_000, { calls: [waiter(2_100)] }));
    fails('stalls', stalled(500, 2_000, { calls: [waiter(3_000)] }));
    passes(stalled(500, 2_000, { calls: [waiter(3_000)], holds: [hold(2_100, 2_990)] }));
    passes(stalled(500, 2_000, { calls: [waiter(3_000)], faults: [pause(1, 2_000)] }));
  });
});

describe('the check of maxHold', () => {
  const capped = (until, more, block) => ({
    primitive: 'stall',
    holds: [hold(10, until, { maxHold: 500, block })],
    ...more,
  });

  it('refuses a hold that is valid past it, whatever the faults', () => {
    passes(capped(510));
    fails('maxHold', capped(511, { faults: [pause(0, 100)] }));
  });

  it('refuses a lock that then keeps a waiter out, or a lease later under a blocked loop', () => {
    passes(capped(510, { calls: [waiter(600)] }));
    fails('maxHold', capped(510, { calls: [waiter(1_400)] }));
    const block = { from: 20, until: 4_000 };
    passes(capped(510, { calls: [waiter(2_100)] }, block));
    fails('maxHold', capped(510, { calls: [waiter(2_900)] }, block));
  });
});
