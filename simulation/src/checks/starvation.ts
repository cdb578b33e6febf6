import { type Call, nameOf } from '../ledger/call.js';
import { READ_WRITE } from '../ledger/formats.js';
import type { Held } from '../ledger/held.js';
import { FOREIGN } from '../ledger/ledger.js';
import { offersIn } from '../ledger/lines.js';
import type { Claim, Resource } from '../ledger/resource.js';
import { type Action, actionsOf, isAttempt, isStaying, takesItsTurn } from '../network/requests.js';
import { DRIFT, TIMER_LATENESS } from '../world/process.js';
import type { World } from '../world/world.js';
import { calmFor, type Check, fewRoundTrips, ms } from './check.js';

/** The calls that a grant has passed, though they had a place in Redis before it was asked for, or by `time`. */
function overtakenBy(held: Held, world: World, time = held.call.startedAt): Call[] {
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
      other.startedAt + fewRoundTrips(world) < time &&
      other.startedAt + other.wait / (1 + DRIFT) > loop.now,
  );
}

// How long the product goes on while it sees nobody else, before it makes an offer all the same.
const LONGEST_UNCHALLENGED_STREAK = 400;
// After an outsider's turn, the line keeps a lock for as long again, up to this.
const LONGEST_MATCHING_SHARE = 500;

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
    const isByLine = actionsOf(request).some(
      (action) => action.name === resource.name && takesItsTurn(action),
    );
    if (!wasTaken || messages.length > 0 || isByLine) return void streaks.delete(resource);
    const since = streaks.get(resource) ?? loop.now;
    streaks.set(resource, since);
    const rivals = [...ledger.waiting()].filter(
      (call) =>
        call.resources.length === 1 &&
        call.resources[0] === resource &&
        call.thread.process !== request.sender,
    );
    const members = rivals.filter(({ label }) => !label.startsWith(FOREIGN));
    const seenFrom = members.map(({ startedAt }) => startedAt + fewRoundTrips(world));
    const share =
      members.length < rivals.length ? LONGEST_MATCHING_SHARE : LONGEST_UNCHALLENGED_STREAK;
    const wantedFrom = Math.max(since, Math.min(since + share, ...seenFrom));
    if (since >= allFaults.calmFrom && loop.now - wantedFrom > longest) {
      fail(
        `${request.sender.name} has kept ${resource.name} to itself for ${ms(loop.now - since)}`,
      );
    }
  });
};

/** In a calm, what is fair goes to nobody who came well after another that still waits. */
export const fairOrder: Check = (world, fail) => {
  const { events, loop } = world;
  const forcedAt = new Map<string | undefined, number>();
  events.on('executed', ({ request }) => {
    for (const { action, name } of actionsOf(request))
      if (action.startsWith('forceUnlock')) forcedAt.set(name, loop.now);
  });
  events.on('granted', (held) => {
    const { traits, name } = held.call.resources[0] as Resource;
    if (!traits.isFair) return;
    // A forced unlock may have taken a direct grant from the first waiter, before it had started.
    const isJustForced = loop.now < (forcedAt.get(name) ?? -Infinity) + fewRoundTrips(world);
    const judge = (): void => {
      const other = overtakenBy(held, world)[isJustForced ? 1 : 0];
      if (other !== undefined) fail(`${nameOf(held.call)} has overtaken ${nameOf(other)}`);
    };
    // Waiters that are served together may start in any order.
    if (traits.capacity > 1) loop.after(fewRoundTrips(world), judge);
    else judge();
  });
};

const usesReadWrite = ({ resources }: Call): boolean => resources[0]?.traits.format === READ_WRITE;
const isWriter = (call: Call): boolean => usesReadWrite(call) && call.weight > 1;

/** In a calm, a waiting writer holds back new readers, but for those due after the last writer. */
export const writersTurn: Check = (world, fail) => {
  const { events, ledger, loop } = world;
  // The latest time at which a reader had to wait for something other than the next writer.
  let heldBackAt = -Infinity;
  const writers = new Map<Resource, Claim[]>();
  const holdBack = (until: number): unknown => (heldBackAt = Math.max(heldBackAt, until));
  events.on('callEnded', (call) => isWriter(call) && holdBack(loop.now));
  events.on('executed', (execution) => {
    for (const { endsAt } of offersIn(execution)) holdBack(endsAt);
    // A writer that gives up leaves the line with its last attempt, well before its call may end.
    const isLastOfWriter = (action: Action): boolean =>
      isAttempt(action) && !isStaying(action) && action.args.includes('write');
    if (actionsOf(execution.request).some(isLastOfWriter)) holdBack(loop.now);
  });
  events.on('step', () => {
    for (const resource of ledger.resources) {
      const { traits, deployment, name, claims } = resource;
      if (traits.format !== READ_WRITE) continue;
      const isWritten = deployment.primary.store.read(name, 'hash')?.get('mode') === 'write';
      if (isWritten) holdBack(loop.now);
      // If a writer's lease runs out, the next of its client wakes by a clock that may be slow.
      for (const { since, endsAt } of writers.get(resource) ?? [])
        if (endsAt <= loop.now) holdBack(endsAt + DRIFT * (endsAt - since) + TIMER_LATENESS);
      writers.set(resource, isWritten ? [...claims.values()] : []);
    }
  });
  events.on('granted', (held) => {
    if (held.call.startedAt < heldBackAt + fewRoundTrips(world)) return;
    const writer = overtakenBy(held, world).find(isWriter);
    if (writer !== undefined) fail(`${nameOf(held.call)} has overtaken ${nameOf(writer)}`);
  });
};

/** In a calm, a reader waits for one more writer at most, however many are in line. */
export const readersTurn: Check = (world, fail) => {
  const hasYielded = new WeakSet<Call>();
  world.events.on('granted', (held) => {
    if (usesReadWrite(held.call) && held.call.resources[0]?.deployment.hasReplica) {
      // A client's other readers follow its first over a link, and can be overtaken by its release.
      for (const call of isWriter(held.call) ? [] : world.ledger.waiting())
        if (call.thread.process === held.thread.process) hasYielded.delete(call);
    }
    if (!isWriter(held.call)) return;
    for (const reader of overtakenBy(held, world, held.grantedAt)) {
      if (isWriter(reader)) continue;
      if (hasYielded.has(reader))
        fail(`${nameOf(reader)} waits for a second writer, ${nameOf(held.call)}`);
      hasYielded.add(reader);
    }
  });
};
