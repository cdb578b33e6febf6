import { call, crash, fails, hold, passes } from './support/histories.mjs';

const ID = '0.0#0';

function withTicket(deliveredAt, more) {
  const deliveries = deliveredAt.map((at) => ({ at, process: '1.0' }));
  return {
    tickets: [{ id: ID, name: 'lock', from: 100, until: 105, life: 1_000, deliveries }],
    ...more,
  };
}

const claim = (from, outcome = 'ok') =>
  call({ action: 'claim', process: '1.0', ticket: ID, from, until: from + 10, outcome });

describe('the check of tickets', () => {
  it('refuses another holder while a ticket is live', () => {
    passes(withTicket([], { holds: [hold(0, 100), hold(1_100, 1_200)] }));
    fails('tickets', withTicket([], { holds: [hold(1_000, 1_010)] }));
    fails('tickets', withTicket([], { holds: [hold(0, 101)] }));
  });

  it('refuses another holder before the claimant, unless a claim may have gone unrecorded', () => {
    const [rival, claimed] = [hold(300, 310), hold(400, 500, { ticket: ID })];
    passes(withTicket([200], { holds: [claimed, hold(500, 510)] }));
    fails('tickets', withTicket([200], { holds: [rival, claimed] }));
    passes(withTicket([200], { holds: [rival] }));
  });

  it('excuses that only where Redis lost the ticket, or the other hold', () => {
    const holds = [hold(500, 510)];
    passes(withTicket([], { holds, faults: [crash('restart', 200)] }));
    passes(withTicket([], { holds: [hold(0, 150)], faults: [crash('restart', 50)] }));
    fails('tickets', withTicket([], { holds, faults: [crash('restart', 50)] }));
    fails('tickets', withTicket([], { holds, faults: [crash('failover', 200)], replicas: 'one' }));
  });

  it('refuses a second claim, unless a failover undid the first', () => {
    const twice = (second, more) =>
      withTicket([200, 400], { calls: [claim(200), second], ...more });
    passes(twice(claim(400, 'LOCK_LOST')));
    fails('tickets', twice(claim(400)));
    passes(twice(claim(400), { faults: [crash('failover', 300)] }));
    fails('tickets', twice(claim(400), { faults: [crash('failover', 150)] }));
    fails('tickets', twice(claim(400), { faults: [crash('restart', 300)] }));
  });

  it('refuses a late claim', () => {
    passes(withTicket([1_300], { calls: [claim(1_300, 'LOCK_LOST')] }));
    fails('tickets', withTicket([1_300], { calls: [claim(1_300)] }));
  });

  it('wants a timely claim honoured in a calm period', () => {
    const calls = [claim(200, 'LOCK_LOST')];
    fails('tickets', withTicket([200], { calls }));
    passes(withTicket([200], { calls, faults: [crash('restart', 150)] }));
    passes(withTicket([200, 200], { calls }));
  });

  it("wants the claimant's token above the giver's", () => {
    const holds = (token) => [hold(0, 100, { token: 5 }), hold(210, 300, { token, ticket: ID })];
    passes(withTicket([200], { holds: holds(6) }));
    fails('tokens', withTicket([200], { holds: holds(5) }));
  });
});
