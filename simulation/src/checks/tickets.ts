import { type Call, codeOf, nameOf, type Ticket } from '../ledger/call.js';
import type { Resource } from '../ledger/resource.js';
import { actionsOf } from '../network/requests.js';
import { type Check, ms } from './check.js';

/** A ticket is claimed once at most, and not late. In a calm, its only claim in time succeeds. */
export const ticketsWorkOnce: Check = (world, fail) => {
  const { events, loop, allFaults, plan } = world;
  const claimedBy = new WeakMap<Ticket, Call>();
  let lostDataAt = -Infinity;
  events.on('dataLost', (_, __, cause) => {
    if (cause === 'restart' || !plan.countsReplicas) lostDataAt = loop.now;
  });
  events.on('callEnded', (call, outcome) => {
    const { ticket, startedAt } = call;
    if (ticket === undefined || lostDataAt >= ticket.askedAt) return;
    const earlier = claimedBy.get(ticket);
    const isAlone = ticket.attempts === 1;
    // A claim has reason to wait only while another claim of the same ticket is undecided.
    if (outcome === 'busy' && isAlone) fail(`${nameOf(call)} was told to wait`);
    if (outcome === 'busy') return;
    if (outcome === 'done') {
      claimedBy.set(ticket, call);
      if (earlier !== undefined) fail(`${nameOf(call)} has the ticket that ${nameOf(earlier)} had`);
      if (isAlone && startedAt > ticket.givenAt + ticket.life + 1)
        fail(`${nameOf(call)} has a ticket that had run out`);
    } else if (codeOf(outcome.error) === 'LOCK_LOST') {
      const isInTime = loop.now < ticket.askedAt + ticket.life;
      if (isAlone && isInTime && ticket.askedAt >= allFaults.calmFrom)
        fail(`${nameOf(call)} was refused a good ticket`);
    }
  });
};

/** Until a claim has reached its caller, Redis keeps the lock for all of the ticket's life. */
export const ticketsLast: Check = ({ events, loop }, fail) => {
  const open = new Map<Ticket, { resource: Resource; owners: Set<string> }>();
  events.on('granted', ({ call: { ticket, resources }, signal }) => {
    if (ticket === undefined) return;
    // The ticket itself is on record as a hold too, but one without a signal.
    if (signal !== undefined) open.delete(ticket);
    else open.set(ticket, { resource: resources[0] as Resource, owners: new Set([ticket.bearer]) });
  });
  events.on('executed', ({ request }) => {
    for (const { action, args } of actionsOf(request)) {
      if (action !== 'claim') continue;
      const named = args.map((arg) => arg.replace(/:write$/, ''));
      for (const [{ bearer }, { owners }] of open) {
        if (named.includes(bearer)) owners.add(named[2] as string);
      }
    }
  });
  events.on('step', () => {
    for (const [ticket, { resource, owners }] of open) {
      const owed = ticket.askedAt + ticket.life;
      const isOwed = owed > loop.now && resource.deployment.lostDataAt < ticket.askedAt;
      const endsAt = Math.max(...[...owners].map((owner) => resource.endOf(owner)));
      if (!isOwed) open.delete(ticket);
      else if (endsAt < owed)
        fail(
          `${ticket.bearer}'s ticket is good until ${ms(owed)}, but its lock until ${ms(endsAt)}`,
        );
    }
  });
};
