import { nameOf, type Thread } from '../ledger/call.js';
import { type Held, isExcused, limitOf } from '../ledger/held.js';
import { DRIFT, type Process, TIMER_LATENESS } from '../world/process.js';
import type { World } from '../world/world.js';
import { type Check, fewRoundTrips, ms } from './check.js';

// How often the product's main thread tells its worker that it runs.
const PULSE = 50 / (1 - DRIFT) + TIMER_LATENESS + 1;

interface Stall {
  readonly from: number;
  readonly until: number;
}

/** Each process's latest stall. Those with no time for a pulse between them count as one. */
function watchStalls({ events, loop }: World): ReadonlyMap<Process, Stall> {
  const stalls = new Map<Process, Stall>();
  events.on('stalled', (process, duration) => {
    const last = stalls.get(process);
    const from = last !== undefined && loop.now <= last.until + PULSE ? last.from : loop.now;
    stalls.set(process, { from, until: loop.now + duration });
  });
  return stalls;
}

/** When the latest request was sent that has made any part of it last longer. */
function lastRenewalOf({ owners }: Held): number {
  const times = [...owners].map(([owner, { claims }]) => claims.get(owner)?.setBy);
  return Math.max(...times.map((setBy) => setBy?.request.sentAt ?? -Infinity));
}

/** Gives the `maxStall` of each level that a thread has called for. Any of them may govern its hold. */
function watchMaxStalls({ events, plan }: World): (thread: Thread) => number[] {
  const asked = new WeakMap<Thread, number[]>();
  events.on('callBegan', ({ thread, weight, maxStall = plan.settings.maxStall ?? Infinity }) => {
    if (weight > 0) asked.set(thread, [...(asked.get(thread) ?? []), maxStall]);
  });
  return (thread) => asked.get(thread) ?? [];
}

/**
 * With no other fault, a watchdog's hold outlasts every stall, however long and wherever it falls,
 * unless a `maxStall` bounds that.
 */
export const stallsAreCovered: Check = (world, fail) => {
  const { events, ledger, loop, workerFaults } = world;
  const stalls = watchStalls(world);
  const maxStallsOf = watchMaxStalls(world);
  const covered = new Set<Held>();
  events.on('granted', (held) => covered.add(held));
  events.on('step', () => {
    for (const held of covered) {
      const { call, thread, belief } = held;
      const stall = stalls.get(thread.process);
      const blocked =
        stall && stall.until > held.grantedAt ? Math.min(stall.until, loop.now) - stall.from : 0;
      const maxStall = call.maxStall ?? Math.min(...maxStallsOf(thread));
      const isOwed =
        ledger.holds.has(held) &&
        held.isRenewed &&
        !held.isReleasing &&
        !thread.process.isClosing &&
        !ledger.outOfTime.has(thread) &&
        !isExcused(held) &&
        call.startedAt >= workerFaults.calmFrom &&
        (blocked === 0 || (blocked + PULSE) * (1 + DRIFT) < maxStall);
      if (!isOwed) covered.delete(held);
      else if (belief.validUntil <= loop.now)
        fail(`${nameOf(held)} was lost after a stall of ${ms(blocked)}`);
    }
  });
};

/** With no other fault, a worker renews for no longer than `maxStall` into a stall. */
export const wedgedLetGo: Check = (world, fail) => {
  const { events, ledger, loop, workerFaults } = world;
  const maxStallsOf = watchMaxStalls(world);
  const stalledAt = new Map<Process, number>();
  events.on('stalled', (process) => stalledAt.set(process, loop.now));
  events.on('claimsChanged', (resource, before, { request: { sender, sentAt } }) => {
    const from = stalledAt.get(sender);
    if (from === undefined || sender.state !== 'paused') return;
    if (from < sender.resumedAt || from < workerFaults.calmFrom) return;
    for (const held of ledger.holds) {
      const isRenewal = [...held.owners.keys()].some(
        (owner) => resource.endOf(owner) > (before.get(owner)?.endsAt ?? Infinity),
      );
      if (held.thread.process !== sender || !isRenewal) continue;
      // The longest `maxStall` counts: that of any level covers the whole hold, and readers share a
      // TTL.
      const levels = [...ledger.calls, ...[...ledger.holds].map(({ call }) => call)].filter(
        ({ thread, resources }) => thread.process === sender && resources.includes(resource),
      );
      const longest = Math.max(...levels.flatMap(({ thread }) => maxStallsOf(thread)));
      if (sentAt > from + longest / (1 - DRIFT) + fewRoundTrips(world))
        fail(`${nameOf(held)} was renewed ${ms(sentAt - from)} into a stall`);
    }
  });
};

/** `maxHold` ends a hold in time. Nobody renews it after that, and in a calm it is released. */
export const limitsHold: Check = (world, fail) => {
  const { events, ledger, loop, allFaults, workerFaults } = world;
  // A hold that has lost one of its permits keeps the others until its function has settled.
  const lostInPart = new WeakSet<Held>();
  events.on('timePassed', () => {
    for (const held of ledger.holds) {
      const { earliest, latest } = limitOf(held);
      if (held.owners.size > 1 && loop.now < earliest && held.belief.validUntil <= loop.now)
        lostInPart.add(held);
      if (loop.now <= latest || held.isReleasing || lostInPart.has(held)) continue;
      const { belief, call, thread, owners } = held;
      if (belief.validUntil > latest) fail(`${nameOf(held)} is valid beyond its maxHold`);
      const settledAt = latest + fewRoundTrips(world);
      if (call.startedAt >= workerFaults.calmFrom && lastRenewalOf(held) > settledAt)
        fail(`${nameOf(held)} was renewed after its maxHold`);
      if (loop.now <= settledAt || call.startedAt < allFaults.calmFrom || thread.process.isClosing)
        continue;
      if ([...owners].some(([owner, resource]) => resource.endOf(owner) > loop.now))
        fail(`${nameOf(held)} is past its maxHold, but Redis still has it`);
    }
  });
};
