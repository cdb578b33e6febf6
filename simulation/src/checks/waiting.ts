import { type Call, nameOf } from '../ledger/call.js';
import { FOREIGN } from '../ledger/ledger.js';
import type { Resource } from '../ledger/resource.js';
import { actionsOf, isAttempt } from '../network/requests.js';
import type { Process } from '../world/process.js';
import type { World } from '../world/world.js';
import { type Check, fewRoundTrips, ms } from './check.js';

// The product's own times: how often a place in a line is refreshed, and how long a dead one stays.
const TICK = 1_000;
const PLACE_LIFE = 4 * TICK;
const LONGEST_POLL_PAUSE = 128;
const LONGEST_COURTESY = 500;

function calmFor({ weather }: World, { traits }: Resource): number {
  return weather.calmFrom + (traits.hasLine ? PLACE_LIFE : 0);
}

/** In a calm, nothing that a caller waits for stays free. */
export const wakeUps: Check = (world, fail) => {
  const { events, ledger, loop } = world;
  const freeSince = new WeakMap<Call, number>();
  const allowance = ({ traits }: Resource): number =>
    fewRoundTrips(world) +
    (traits.polls ? LONGEST_POLL_PAUSE : 0) +
    (traits.hasLine ? 0 : LONGEST_COURTESY) +
    (traits.mayIdle === 'always' || (traits.mayIdle && world.weather.calmFrom > 0) ? TICK : 0);
  // A lock that changes hands has not stayed free, even if no step found it taken.
  events.on('claimsChanged', (resource) => {
    for (const call of ledger.waiting()) {
      if (call.resources.includes(resource) && resource.room() < call.weight)
        freeSince.delete(call);
    }
  });
  events.on('timePassed', () => {
    if (loop.now < world.weather.calmFrom) return;
    const rooms = new Map(ledger.resources.map((resource) => [resource, resource.room()]));
    for (const call of ledger.waiting()) {
      const { resources, weight } = call;
      const [first] = resources as [Resource];
      if (resources.some((each) => (rooms.get(each) as number) < weight)) freeSince.delete(call);
      else if (!freeSince.has(call)) freeSince.set(call, loop.now);
      const idle = loop.now - Math.max(freeSince.get(call) ?? Infinity, calmFor(world, first));
      if (idle > allowance(first))
        fail(`${nameOf(call)} is asleep, though it has been free for ${ms(idle)}`);
    }
  });
};

/** In a calm, a process attempts again only when something has happened, or on a tick. */
export const noPolling: Check = (world, fail) => {
  const { events, ledger, loop } = world;
  const lulls = new Map<Resource, { since: number; attempts: Map<Process, number> }>();
  const onNews = ({ resources }: Call): void => resources.forEach((each) => lulls.delete(each));
  events.on('callBegan', onNews).on('callEnded', onNews);
  events.on('claimsChanged', (resource) => lulls.delete(resource));
  events.on('executed', ({ request, messages }, deployment) => {
    if (messages.length > 0 || loop.now < world.weather.calmFrom) return lulls.clear();
    for (const { name } of actionsOf(request).filter(isAttempt)) {
      const resource = ledger.resources.find(
        (each) => each.name === name && each.deployment === deployment,
      );
      if (resource === undefined || resource.traits.polls) continue;
      const lull = lulls.get(resource) ?? { since: loop.now, attempts: new Map<Process, number>() };
      const attempts = (lull.attempts.get(request.sender) ?? 0) + 1;
      lulls.set(resource, lull).get(resource)?.attempts.set(request.sender, attempts);
      const waiters = [...ledger.waiting()].filter(
        ({ thread, resources }) =>
          thread.process === request.sender && resources.includes(resource),
      );
      const ticks = resource.traits.hasLine ? (2 * (loop.now - lull.since)) / TICK : 0;
      if (attempts > (waiters.length + 1) * (4 + ticks)) {
        fail(`${request.sender.name} has tried ${name} ${attempts} times while nothing happened`);
      }
    }
  });
};

/** In a calm, hand-overs within a process end in time for others to have their turn. */
export const boundedStreaks: Check = (world, fail) => {
  const { events, loop, weather, plan } = world;
  const streaks = new Map<Resource, number>();
  // The product allows 20 ms and eight round trips, each of which NOSCRIPT can double.
  const longest = 20 + 32 * plan.latency + fewRoundTrips(world);
  events.on('claimsChanged', (resource, before, { request, messages }) => {
    const [owner = ''] = resource.claims.keys();
    if (!resource.traits.handsOver || before.has(owner)) return;
    const wasTaken = [...before.values()].some(({ endsAt }) => endsAt > loop.now);
    if (!wasTaken || messages.length > 0) return void streaks.delete(resource);
    const since = streaks.get(resource) ?? loop.now;
    streaks.set(resource, since);
    if (since >= weather.calmFrom && loop.now - since > longest) {
      fail(
        `${request.sender.name} has kept ${resource.name} to itself for ${ms(loop.now - since)}`,
      );
    }
  });
};

/** In a calm, a fair lock goes to nobody who came well after another that still waits. */
export const fairOrder: Check = (world, fail) => {
  const { events, ledger } = world;
  events.on('granted', (held) => {
    const { call, thread } = held;
    const [resource] = call.resources as [Resource];
    const isReentry = [...ledger.holds].some((other) => other !== held && other.thread === thread);
    // Other clients know nothing of the line.
    if (!resource.traits.isFair || isReentry || call.label.startsWith(FOREIGN)) return;
    for (const other of ledger.waiting()) {
      if (!other.resources.includes(resource) || other.label.startsWith(FOREIGN)) continue;
      const hasPlace =
        other.startedAt >= calmFor(world, resource) &&
        other.startedAt + fewRoundTrips(world) < call.startedAt;
      const isStaying =
        other.startedAt + other.wait * 0.99 > world.loop.now && !other.signal?.aborted;
      if (hasPlace && isStaying) fail(`${nameOf(call)} has overtaken ${nameOf(other)}`);
    }
  });
};
