import { crash, fails, hold, passes } from './support/histories.mjs';

describe('the check of early starts', () => {
  const relayed = (more) => hold(201, 210, { way: 'relayed', requestedAt: 160, ...more });

  it("accepts a successor only on a fresh word, and after its own process's renewed hold", () => {
    passes({ holds: [hold(100, 200), relayed()] });
    passes({ holds: [hold(100, 200), relayed({ requestedAt: 20, toldAt: 160 })] });
    fails('earlyStarts', { holds: [hold(100, 200), relayed({ requestedAt: 140 })] });
    fails('earlyStarts', { holds: [hold(100, 200, { id: '1.0#1' }), relayed()] });
    fails('earlyStarts', { holds: [hold(100, 200, { isFixed: true }), relayed()] });
  });

  it('refuses one with a token, a fixed lease or replicas', () => {
    const granted = (more) => [hold(100, 200, { way: 'granted', ...more })];
    passes({ holds: granted() });
    fails('earlyStarts', { holds: granted({ token: 1 }) });
    fails('earlyStarts', { holds: granted({ isFixed: true }) });
    fails('earlyStarts', { holds: granted(), replicas: 'one' });
  });

  it("refuses a direct grant, but no relay, where 'auto' must know of a replica", () => {
    const holds = [hold(9_000, 9_100, { way: 'granted' })];
    fails('earlyStarts', { holds, topology: 'cluster' });
    passes({ holds, topology: 'cluster', replicas: 'off' });
    passes({ holds, topology: 'cluster', faults: [crash('restart', 5_000)] });
    passes({ holds: [hold(100, 200), relayed()], topology: 'cluster' });
  });

  it('holds a direct grant to its provisional lease until Redis confirms more', () => {
    const terms = { way: 'granted', confirmedAt: 0, lease: 2_400 };
    passes({ holds: [hold(100, 2_100, terms)] });
    fails('notice', { holds: [hold(100, 2_100, { ...terms, term: 2_000 })] });
  });
});

describe('the check of whole leases', () => {
  const span = { process: '0.0', from: 0, until: 1_400 };
  const answers = (more) => [
    { kind: 'short-start', ...span, name: 'lock', lease: 2_400, term: 2_400, ...more },
  ];

  it('refuses a shorter lease, however fresh', () => {
    fails('wholeLease', { answers: answers({ until: 1, term: 2_000 }) });
  });

  it('refuses one that is half over, unless a pause or a busy machine used it up', () => {
    fails('wholeLease', { answers: answers() });
    passes({ answers: answers(), stalls: [span] });
    fails('wholeLease', { answers: answers(), stalls: [span], blocks: [span] });
  });
});
