import { nameOf } from '../ledger/call.js';
import { LOCK } from '../ledger/formats.js';
import { offersIn, placeNameOf, placesIn } from '../ledger/lines.js';
import {
  type Action,
  actionsOf,
  calledOwner,
  grantedOwner,
  isAttempt,
  placeIn,
} from '../network/requests.js';
import { DRIFT } from '../world/process.js';
import { type Check, MOMENT, ms } from './check.js';

// The product's own limits, in milliseconds.
const FRESH = 50 / (1 - DRIFT);
const PROVISIONAL_LEASE = 2_000;
const LONGEST_OFFER = 256;
const LONGEST_DRAIN = 4_000;

const NOT_HELD = -1;

/**
 * Only a plain, renewed hold starts in its predecessor's name, and only just after a reply from
 * Redis.
 */
export const earlyStarts: Check = ({ events, ledger, loop, plan }, fail) => {
  const seenAt = new Map<string, number>();
  events.on('executed', ({ server }, deployment) => {
    for (const resource of ledger.resources) {
      if (resource.deployment !== deployment || resource.traits.format !== LOCK) continue;
      for (const owner of resource.endsIn(server.store).keys()) seenAt.set(owner, loop.now);
    }
  });
  // The client cannot know how old a grant's message is, so it counts as fresh when it arrives.
  events.on('grantHeard', (owner) => seenAt.set(owner, loop.now));
  events.on('granted', (held) => {
    const { call, belief, thread, isRenewed, token } = held;
    const [stake] = belief.stakes;
    // A group gathers its members over time, and a re-entry starts nothing.
    if (stake === undefined || call.resources.length > 1) return;
    if ([...ledger.holds].some((other) => other !== held && other.thread === thread)) return;
    const { resource, owner, predecessors = [] } = stake;
    if (predecessors.length === 0) return;
    const isPlain = isRenewed && token === undefined;
    if (!isPlain || resource.traits.isFair || plan.countsReplicas)
      fail(`${nameOf(held)} has started before Redis had it`);
    const age =
      loop.now - Math.max(...[owner, ...predecessors].map((each) => seenAt.get(each) ?? 0));
    if (age > FRESH) fail(`${nameOf(held)} has started on word that is ${ms(age)} old`);
  });
};

/**
 * A direct grant to a waiter that was not heard from a moment ago, and so may be frozen, keeps the
 * others out for a provisional lease at most. So does room that is kept for a waiter that is called.
 */
export const provisionalGrants: Check = ({ events, loop }, fail) => {
  const heardAt = new Map<string, number>();
  const calledAt = new Map<string, number>();
  // This listens before the ledger does, since one batch can both grant a lock and claim it.
  events.prependListener('executed', ({ request }) => {
    for (const action of actionsOf(request)) {
      const place = placeIn(action);
      if (place === undefined) continue;
      heardAt.set(place.owner, loop.now);
      calledAt.delete(placeNameOf(place.owner));
    }
  });
  events.on('dataLost', () => calledAt.clear());
  events.on('executed', ({ messages, server }, { primary }) => {
    for (const [channel, message] of server === primary ? messages : []) {
      const owner = calledOwner(channel, message);
      const line = channel.slice(0, channel.lastIndexOf(':'));
      // A place that is dropped is told to attempt too.
      if (owner === undefined || !placesIn(server.store, line).includes(owner)) continue;
      const since = calledAt.get(owner) ?? loop.now;
      calledAt.set(owner, since);
      if (loop.now - since > PROVISIONAL_LEASE + 1)
        fail(`Room is kept for ${owner}, which was called ${ms(loop.now - since)} ago`);
    }
  });
  events.on('claimsChanged', (resource, _, { messages }) => {
    for (const [channel, message] of messages) {
      const owner = grantedOwner(channel, message);
      if (owner === undefined || loop.now - (heardAt.get(owner) ?? -Infinity) <= MOMENT + 1)
        continue;
      const life = resource.endOf(owner) - loop.now;
      if (life > PROVISIONAL_LEASE + 1) fail(`${owner} is given ${resource.name} for ${ms(life)}`);
    }
  });
};

/** An offer to outsiders holds the members back for a bounded window, once its readers have left. */
export const boundedOffers: Check = ({ events, loop }, fail) => {
  // A failover can bring a drain back that has ended on another server.
  const drains = new Set<string>();
  const drained = new Set<string>();
  events.on('executed', (execution) => {
    const { server, request, reply } = execution;
    for (const { name, endsAt } of offersIn(execution)) {
      const hasFreed = (each: Action, index: number): boolean =>
        each.action === 'releaseRead' && each.name === name && [reply].flat()[index] !== NOT_HELD;
      const isHash = server.store.entry(name)?.type === 'hash';
      const offer = `${name} ${endsAt}`;
      if (isHash && server.store.read(name, 'hash')?.get('mode') === 'read') drains.add(offer);
      else if (actionsOf(request).some(hasFreed)) drained.add(`${server.name} ${offer}`);
      const isDraining = drains.has(offer) && !drained.has(`${server.name} ${offer}`);
      const longest = isDraining ? LONGEST_DRAIN : LONGEST_OFFER;
      if (endsAt - loop.now > longest) fail(`${name} is on offer for ${ms(endsAt - loop.now)}`);
    }
  });
};

/**
 * The scripts go on without the line if it fails them, which would hide a bug in it. So would a
 * place that its winner leaves behind, which lapses in the end.
 */
export const lineIsKept: Check = ({ events }, fail) => {
  events.on('executed', ({ request, reply, server }) => {
    if (!Array.isArray(reply) || server.database.isReadOnly) return;
    for (const [index, each] of actionsOf(request).entries()) {
      const { action, name, args } = each;
      const [line = '', , owner = ''] = args;
      const answer: unknown = reply[index];
      if (!isAttempt(each) || !action.endsWith('InLine') || !Array.isArray(answer)) continue;
      if (answer[3] === -1) fail(`${action} has gone on without the line of ${name}`);
      if (answer[0] >= 0 && placesIn(server.store, line).includes(placeNameOf(owner)))
        fail(`${owner} has won ${name}, and still has a place in its line`);
    }
  });
};
