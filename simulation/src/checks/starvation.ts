import { type Call, nameOf } from '../ledger/call.js';
import { READ_WRITE } from '../ledger/formats.js';
import type { Held } from '../ledger/held.js';
import { FOREIGN } from '../ledger/ledger.js';
import type { Resource } from '../ledger/resource.js';
import { DRIFT } from '../world/process.js';
import type { World } from '../world/world.js';
import { calmFor, type Check, fewRoundTrips, ms, TICK } from './check.js';

/** The calls that a grant has passed, though they had a place in Redis before it was asked for. */
function overtakenBy(held: Held, world: World): Call[] {
  const { ledger, loop } = world;
  const { call, thread } = held;
  const [resource] = call.resources as [Resource];
  // Other clients know nothing of the line.
  const isOurs = ({ label }: Call): boolean => !label.startsWith(FOREIGN);
  const isReentry = [...ledger.holds].some((other) => other !== held && other.thread === thread);
  if (isReentry || call.ticket !== undefined || !isOurs(call)) return [];
  return [...ledger.waiting()].filter(
    (other) =>
      other.resources.includes(resource) &&
      isOurs(other) &&
      !other.isBranch &&
      other.ticket === undefined &&
      other.startedAt >= calmFor(world, resource) &&
      other.startedAt + fewRoundTrips(world) < call.startedAt &&
      other.startedAt + other.wait / (1 + DRIFT) > loop.now,
  );
}

// How long the product goes on while it sees nobody else, before it makes an offer all the same.
const LONGEST_UNCHALLENGED_STREAK = 400;

/** In a calm, hand-overs within a process end in time for others to have their turn. */
export const boundedStreaks: Check = (world, fail) => {
  const { events, ledger, loop, allFaults, plan } = world;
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
    const rivals = [...ledger.waiting()].filter(
      (call) =>
        call.resources.length === 1 &&
        call.resources[0] === resource &&
        call.thread.process !== request.sender,
    );
    const seenFrom = rivals.map(({ startedAt }) => startedAt + fewRoundTrips(world));
    const wantedFrom = Math.max(since, Math.min(since + LONGEST_UNCHALLENGED_STREAK, ...seenFrom));
    if (since >= allFaults.calmFrom && loop.now - wantedFrom > longest) {
      fail(
        `${request.sender.name} has kept ${resource.name} to itself for ${ms(loop.now - since)}`,
      );
    }
  });
};

/** In a calm, a fair lock goes to nobody who came well after another that still waits. */
export const fairOrder: Check = (world, fail) => {
  world.events.on('granted', (held) => {
    if (!held.call.resources[0]?.traits.isFair) return;
    const [other] = overtakenBy(held, world);
    if (other !== undefined) fail(`${nameOf(held.call)} has overtaken ${nameOf(other)}`);
  });
};

/** In a calm, a waiting writer holds back new readers, but for those due after the last writer. */
export const writersTurn: Check = (world, fail) => {
  const { events, ledger, loop } = world;
  let writerSeenAt = -Infinity;
  const isWriter = ({ resources: [resource], weight }: Call): boolean =>
    resource?.traits.format === READ_WRITE && weight > 1;
  events.on('callEnded', (call) => isWriter(call) && (writerSeenAt = loop.now));
  events.on('step', () => {
    const lock = ledger.resources.find(({ traits }) => traits.format === READ_WRITE);
    const mode = lock?.deployment.primary.store.read(lock.name, 'hash')?.get('mode');
    if (mode === 'write') writerSeenAt = loop.now;
  });
  events.on('granted', (held) => {
    if (held.call.startedAt < writerSeenAt + 2 * TICK) return;
    const writer = overtakenBy(held, world).find(isWriter);
    if (writer !== undefined) fail(`${nameOf(held.call)} has overtaken ${nameOf(writer)}`);
  });
};
