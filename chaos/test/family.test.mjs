import { call, crash, fails, hold, passes } from './support/histories.mjs';

const pause = (from, worker = 0) => ({ kind: 'pause', worker, from, until: from + 100 });

describe('the check of the token lock', () => {
  const name = 'token';
  const holds = [hold(100, 600, { name, owner: 'a' }), hold(700, 900, { name, owner: 'b' })];
  const said = (kind, from, said, wasValid) => ({
    holds,
    answers: [{ kind, owner: 'a', from, until: from + 1, said, wasValid }],
  });

  it('refuses a no while the lease runs, unless Redis lost the lock', () => {
    passes(said('extend', 650, false, false));
    fails('tokenLock', said('extend', 300, false, true));
    passes({ ...said('extend', 300, false, true), faults: [crash('restart', 200, [name])] });
  });

  it('refuses a yes once another has the lock, or Redis has restarted', () => {
    passes(said('unlock', 650, true, false));
    fails('tokenLock', said('unlock', 800, true, false));
    const faults = [crash('restart', 200, [name])];
    fails('tokenLock', { ...said('extend', 300, true, true), faults });
  });
});

describe('the check of RedLock', () => {
  it("is excused by no fault, of its own servers or the others'", () => {
    const steps = [{ from: 150, by: 150, size: 2_000 }];
    fails('exclusion', {
      holds: [hold(100, 300, { name: 'red' }), hold(200, 400, { name: 'red' })],
      faults: [
        crash('restart', 150),
        { kind: 'lose-voter', from: 150, until: 160 },
        { kind: 'clock-step', from: 150, until: 160, steps },
      ],
    });
  });
});

describe('the check of declared sizes', () => {
  const permit = (from, size, more) => hold(from, 900, { mode: 'permit', size, ...more });

  it('holds each caller to its own, counting only those that were there before it asked', () => {
    passes({ holds: [permit(100, 1), permit(200, 2)] });
    fails('sizes', { holds: [permit(100, 2), permit(200, 1)] });
    passes({ holds: [permit(100, 2), permit(200, 1, { requestedAt: 90 })] });
    passes({ holds: [permit(100, 2), permit(200, 1, { firstAskedAt: 90 })] });
    fails('sizes', { holds: [permit(100, 2), permit(200, 1, { firstAskedAt: 110 })] });
    passes({
      holds: [permit(100, 2), permit(200, 1, { id: '1.0#1' })],
      faults: [crash('restart', 150)],
    });
  });
});

describe('the check of the counting semaphore', () => {
  const at = (from, action, more) =>
    call({ primitive: 'semaphore', name: 's', action, from, until: from + 1, ...more });
  const use = (from, until, count) => {
    const acquire = at(from, 'acquire', { count });
    return [acquire, at(until, 'release', { undoes: acquire.id })];
  };
  const left = (result) => [at(10, 'set'), ...use(100, 200, 1), at(4_000, 'look', { result })];
  const failover = crash('failover', 150, ['semaphore']);

  it('refuses too many holders, unless Redis lost a write of that name', () => {
    passes({ calls: [...use(100, 300, 1), ...use(200, 400, 1), ...use(500, 600, 2)] });
    const calls = [...use(100, 300, 1), ...use(200, 400, 2)];
    fails('semaphore', { calls });
    passes({ calls, faults: [failover] });
    fails('semaphore', { calls, faults: [failover], replicas: 'one' });
  });

  it('refuses a permit too many, and a lost one that only a lost reply could explain', () => {
    passes({ calls: left(2) });
    fails('semaphore', { calls: left(3), faults: [pause(150)] });
    passes({ calls: left(1), faults: [{ ...pause(150), kind: 'kill' }] });
    fails('semaphore', { calls: left(1), faults: [{ ...pause(150), kind: 'drop-reply' }] });
  });
});

describe('the check of the latch', () => {
  const at = (from, action, more) =>
    call({ primitive: 'latch', name: 'l', action, from, until: from + 1, ...more });
  const down = (from) => [at(from - 1, 'intend'), at(from, 'count-down')];
  const beside = (one) => ({
    calls: [at(10, 'set', { count: 2, result: true }), ...down(200), ...down(400), one],
  });
  const waits = (from, until, result) => beside(at(from, 'await', { until, result, wait: 2_000 }));

  it('refuses a count that is too high or too low', () => {
    passes(beside(at(300, 'look', { result: 1 })));
    fails('latch', beside(at(300, 'look', { result: 0 })));
    fails('latch', beside(at(300, 'look', { result: 2 })));
  });

  it('refuses an early pass, unless Redis lost the latch', () => {
    passes(waits(100, 402, true));
    fails('latch', waits(100, 300, true));
    passes({ ...waits(100, 300, true), faults: [crash('failover', 250, ['latch'])] });
  });

  it('refuses a wait at an open latch', () => {
    fails('latch', waits(500, 600, false));
    fails('latch', waits(100, 1_500, true));
    passes({ ...waits(100, 1_500, true), faults: [pause(300)] });
  });
});

describe('the check of elections', () => {
  const primitive = 'election';
  const term = (from, until) => hold(from, until, { name: primitive, owner: 'a' });
  const campaign = (until, outcome) =>
    call({ primitive, action: 'campaign', until, wait: 1e9, outcome });

  it('refuses a leader who is told of another', () => {
    const holds = [term(100, 200)];
    const told = (said) => [{ kind: 'leader', hold: holds[0].id, from: 110, until: 120, said }];
    passes({ holds, answers: told('a') });
    fails('elections', { holds, answers: told(null) });
  });

  it('refuses a candidate that gives up', () => {
    passes({ calls: [campaign(500, 'cancelled')] });
    fails('elections', { calls: [campaign(500, 'REDIS_UNAVAILABLE')] });
    fails('elections', { calls: [campaign(500, 'LOCK_LOST')] });
  });

  it('refuses a long vacancy while nothing is amiss', () => {
    const parts = { primitive, holds: [term(100, 200)], calls: [campaign(1_500, 'cancelled')] };
    fails('elections', parts);
    passes({ ...parts, faults: [pause(150, 1)] });
    passes({ ...parts, holds: [term(100, 200), term(300, 1_400)] });
  });
});

describe('the check of single flight', () => {
  const ran = { owner: 'a', startedAt: 100 };
  const result = { ...ran, returnedAt: 1_000, wasValid: true, keep: 300 };
  const caller = (from, until, more) => ({ kind: 'flight', process: '1.0', from, until, ...more });
  const beside = (one) => ({ answers: [caller(99, 1_005, { process: '0.0', ran, result }), one] });
  const runs = (from, startedAt) => beside(caller(from, 2_000, { ran: { owner: 'b', startedAt } }));

  it('refuses a result that is stale, or came of a lost hold', () => {
    passes(beside(caller(1_200, 1_201, { result })));
    fails('flights', beside(caller(1_400, 1_401, { result })));
    fails('flights', beside(caller(500, 1_010, { result: { ...result, wasValid: false } })));
  });

  it('refuses a second run by a caller that waited, or came while the result was kept', () => {
    passes(runs(1_400, 1_401));
    fails('flights', runs(1_200, 1_201));
    fails('flights', runs(500, 1_401));
    passes({ ...runs(500, 1_401), faults: [pause(900)] });
  });
});
