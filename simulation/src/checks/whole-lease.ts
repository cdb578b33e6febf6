import { nameOf } from '../ledger/call.js';
import { isExcused, namesOf } from '../ledger/held.js';
import { DRIFT } from '../world/process.js';
import { type Check, fewRoundTrips, MOMENT, ms } from './check.js';

/** What the product takes off a lease, for clock drift and a late timer. */
const margin = (lease: number): number => lease / 100 + 2 + Math.min(lease / 20, 20);

/**
 * Code starts only once Redis has written the whole lease that it asked for. Half of a watchdog's
 * lease is then still ahead whatever has happened, and in a calm, all but a moment of any lease.
 */
export const wholeLease: Check = (world, fail) => {
  const { events, ledger, loop, allFaults, plan } = world;
  // A short `extend` may be the last to set a lease's end, and takes nothing from it.
  const longestTerms = new Map<string, number>();
  events.on('claimsChanged', ({ claims }) => {
    for (const [owner, { endsAt, setBy }] of claims)
      longestTerms.set(
        owner,
        Math.max(endsAt - (setBy?.at ?? -Infinity), longestTerms.get(owner) ?? 0),
      );
  });
  events.on('granted', (held) => {
    const { call, thread, belief, signal } = held;
    // A re-entry starts under a hold that stands, and only a `Hold` says what it trusts.
    const isReentry = [...ledger.holds].some((other) => other !== held && other.thread === thread);
    if (isReentry || signal === undefined || isExcused(held)) return;
    const lease = call.lease ?? plan.settings.watchdogTimeout;
    for (const stake of belief.stakes) {
      const names = namesOf(stake).filter((owner) => stake.resource.claims.get(owner)?.setBy);
      const terms = names.map((owner) => longestTerms.get(owner) ?? 0);
      // Redis counts from the start of a millisecond.
      if (terms.length > 0 && Math.max(...terms) < lease - 1)
        fail(`${nameOf(held)} has started on a lease of ${ms(Math.max(...terms))}`);
    }
    // A group's first members have been renewed for as long as it waited for the rest.
    if (call.resources.length > 1) return;
    const left = Math.min(...belief.stakes.map(({ validUntil }) => validUntil)) - loop.now;
    const isWatched = call.lease === undefined;
    const inCalm = fewRoundTrips(world) + (isWatched ? Math.min(MOMENT, lease / 3) : 0);
    const spent = Math.min(
      call.startedAt >= allFaults.calmFrom ? inCalm : Infinity,
      isWatched ? lease / 2 : Infinity,
    );
    const owed = Math.min(lease - spent, call.maxHold ?? Infinity) - margin(lease);
    if (left < owed / (1 + DRIFT))
      fail(`${nameOf(held)} has started with ${ms(left)} of its lease left`);
  });
};
