import { type Call, codeOf, nameOf, type Ticket } from '../ledger/call.js';
import type { Check } from './check.js';

/** A ticket is claimed once at most, and not late. In a calm, its only claim in time succeeds. */
export const ticketsWorkOnce: Check = (world, fail) => {
  const { events, loop, weather, plan } = world;
  const claimedBy = new WeakMap<Ticket, Call>();
  let lostDataAt = -Infinity;
  events.on('dataLost', (_, __, cause) => {
    if (cause === 'restart' || plan.settings.replicas === undefined) lostDataAt = loop.now;
  });
  events.on('callEnded', (call, outcome) => {
    const { ticket, startedAt } = call;
    if (ticket === undefined || lostDataAt >= ticket.askedAt) return;
    const earlier = claimedBy.get(ticket);
    const isAlone = ticket.attempts === 1;
    if (outcome === 'busy') fail(`${nameOf(call)} was told to wait`);
    else if (outcome === 'done') {
      claimedBy.set(ticket, call);
      if (earlier !== undefined) fail(`${nameOf(call)} has the ticket that ${nameOf(earlier)} had`);
      if (isAlone && startedAt > ticket.givenAt + ticket.life + 1)
        fail(`${nameOf(call)} has a ticket that had run out`);
    } else if (codeOf(outcome.error) === 'LOCK_LOST') {
      const isInTime = loop.now < ticket.askedAt + ticket.life;
      if (isAlone && isInTime && ticket.askedAt >= weather.calmFrom)
        fail(`${nameOf(call)} was refused a good ticket`);
    }
  });
};
