import { nameOf } from '../ledger/call.js';
import type { Claim, Resource } from '../ledger/resource.js';
import { actionsOf, grantedOwner, placeIn } from '../network/requests.js';
import type { Request } from '../redis/request.js';
import type { Process } from '../world/process.js';
import type { ProcessClock } from '../world/process-clock.js';
import { type Check, fewRoundTrips, ms } from './check.js';

interface Asking {
  readonly request: Request;
  readonly lease: number;
}

/** A release that has resolved has happened: on a majority, for a RedLock. */
export const releases: Check = ({ events, ledger, loop }, fail) => {
  events.on('released', (held) => {
    const { owners, call } = held;
    const remaining = [...owners].filter(
      ([owner, resource]) =>
        resource.endOf(owner) > loop.now &&
        resource.deployment.lostDataAt < call.startedAt &&
        ![...ledger.holds].some((outer) => outer.owners.has(owner)),
    );
    const servers = new Set(call.resources.map(({ deployment }) => deployment)).size;
    if (remaining.length > Math.floor(servers / 2)) {
      fail(`The release of ${nameOf(held)} has resolved, but Redis still has it`);
    }
  });
};

/** What Redis has granted and no caller has is given back, once Redis can be reached. */
export const noGhosts: Check = (world, fail) => {
  const { events, ledger, loop, allFaults } = world;
  const wantedAt = new WeakMap<Claim, number>();
  const grace = 100 + fewRoundTrips(world);

  // Owners whose release Redis has lost. A resent renewal can keep them alive, and no client can
  // tell.
  const unreleased = new Set<string>();
  events.on('released', ({ owners, grantedAt }) => {
    for (const [owner, resource] of owners) {
      const isLost =
        resource.deployment.lostDataAt >= grantedAt && resource.endOf(owner) > loop.now;
      if (isLost && ![...ledger.holds].some((outer) => outer.owners.has(owner)))
        unreleased.add(owner);
    }
  });
  events.on('dataLost', (deployment, former) => {
    for (const resource of ledger.resources) {
      if (resource.deployment !== deployment) continue;
      const before = resource.endsIn(former);
      for (const [owner, { setBy }] of resource.claims)
        if (setBy === undefined && !before.has(owner)) unreleased.add(owner);
    }
  });

  // A direct grant is written by another's release, but it is the waiter that has asked for it.
  const places = new Map<string, Asking>();
  const grants = new WeakMap<Claim, Asking | undefined>();
  events.on('executed', ({ request }) => {
    for (const action of actionsOf(request)) {
      const place = placeIn(action);
      if (place !== undefined) places.set(place.owner, { request, lease: place.lease });
    }
  });
  events.on('claimsChanged', ({ claims }, _, { messages }) => {
    for (const [owner, claim] of claims) {
      if (messages.some((each) => grantedOwner(...each) === owner))
        grants.set(claim, places.get(owner));
    }
  });

  function mayStay(resource: Resource, owner: string, claim: Claim): boolean {
    const { setBy, endsAt } = claim;
    if (setBy === undefined || owner.endsWith(':released') || unreleased.has(owner)) return true;
    const { request, lease } = grants.get(claim) ?? { ...setBy, lease: endsAt - setBy.at };
    const { sender, sentAt } = request;
    if (sender.state === 'dead' || sender.isClosing || resource.deployment.lostDataAt >= sentAt)
      return true;
    // A client tries to clean up for one lease.
    if (allFaults.calmFrom > sentAt + lease) return true;
    for (const held of ledger.holds)
      if (held.owners.has(owner) || held.predecessors.has(owner)) return true;
    // A group keeps some members while it waits for the rest.
    return [...ledger.waiting()].some(
      ({ thread, resources }) =>
        thread.process === sender && resources.length > 1 && resources.includes(resource),
    );
  }

  events.on('timePassed', () => {
    if (loop.now < allFaults.calmFrom) return;
    for (const resource of ledger.resources) {
      for (const [owner, claim] of resource.claims) {
        if (claim.endsAt <= loop.now) continue;
        const since = Math.max(wantedAt.get(claim) ?? claim.setBy?.at ?? 0, allFaults.calmFrom);
        if (mayStay(resource, owner, claim)) wantedAt.set(claim, loop.now);
        else if (loop.now > since + grace) {
          fail(
            `${owner} has had ${resource.name} for ${ms(loop.now - claim.since)}, and no caller does`,
          );
        }
      }
    }
  });
};

/** A client that has closed leaves no timer and no connection. */
export const cleanClose: Check = ({ events, network }, fail) => {
  const closed = new Map<Process, ProcessClock>();
  events.on('closed', (process, clock) => closed.set(process, clock));
  events.on('timePassed', () => {
    for (const [process, clock] of closed) {
      const { name } = process;
      if (clock.timers.size > 0) fail(`${name} has closed, but has a timer set`);
      if (network.of(process).length > 0) fail(`${name} has closed, but has a connection open`);
    }
  });
};
