import { type Call, nameOf } from '../ledger/call.js';
import { READ_WRITE } from '../ledger/formats.js';
import { FOREIGN } from '../ledger/ledger.js';
import { deadlinesAmong, linesIn, offersIn, placeNameOf } from '../ledger/lines.js';
import type { Claim, Resource } from '../ledger/resource.js';
import { actionsOf, isAttempt, placeIn } from '../network/requests.js';
import { DRIFT, type Process } from '../world/process.js';
import type { World } from '../world/world.js';
import { calmFor, type Check, fewRoundTrips, ms, TICK } from './check.js';

const LONGEST_POLL_PAUSE = 128;
const LONGEST_YIELD = 500;
// While readers are held back for an outsider, members look after 2 ms, and then ever less often.
const LOOKS_IN_A_DRAIN = 6;

/**
 * Gives until when a resource may be kept for a place that has not been heard from since a fault. A
 * failover can bring one back, which holds up the others only once it has come to the front.
 */
function watchStalePlaces({ events, loop, allFaults }: World): (name: string) => number {
  const heardAt = new Map<string, number>();
  const keptUntil = new Map<string, number>();
  events.on('executed', (execution) => {
    for (const place of actionsOf(execution.request).map(placeIn))
      if (place !== undefined) heardAt.set(placeNameOf(place.owner), loop.now);
    for (const [name, members] of linesIn(execution)) {
      const deadlines = deadlinesAmong(members).flatMap(([place, time]) =>
        (heardAt.get(place) ?? Infinity) < allFaults.calmFrom ? time : [],
      );
      keptUntil.set(name, Math.max(Math.min(keptUntil.get(name) ?? 0, loop.now), ...deadlines));
    }
  });
  return (name) => keptUntil.get(name) ?? 0;
}

/**
 * Gives until when a foreign writer may sleep. As among Redisson's own readers, one that leaves
 * others behind says nothing, though the lock now ends sooner than the writer was told.
 */
function watchSilentReaders({ events, ledger, loop }: World): (call: Call) => number {
  const asleepUntil = new WeakMap<Call, number>();
  const endOf = (claims: ReadonlyMap<string, Claim>): number =>
    Math.max(...[...claims.values()].map(({ endsAt }) => endsAt));
  events.on('claimsChanged', (resource, before) => {
    const { traits, claims } = resource;
    const left = endOf(before) - loop.now;
    if (traits.format !== READ_WRITE || claims.size >= before.size || left <= 0) return;
    for (const call of ledger.waiting()) {
      if (!call.label.startsWith(FOREIGN) || call.resources[0] !== resource) continue;
      const until = Math.max(loop.now + left / (1 - DRIFT), asleepUntil.get(call) ?? 0);
      // The last to leave must wake it.
      asleepUntil.set(call, claims.size > 0 ? until : 0);
    }
  });
  return (call) => asleepUntil.get(call) ?? 0;
}

/** In a calm, nothing that a caller waits for stays free. */
export const wakeUps: Check = (world, fail) => {
  const { events, ledger, loop } = world;
  const freeSince = new WeakMap<Call, number>();
  const keptUntil = watchStalePlaces(world);
  const asleepUntil = watchSilentReaders(world);
  const allowance = ({ traits }: Resource): number =>
    fewRoundTrips(world) +
    (traits.polls ? LONGEST_POLL_PAUSE : 0) +
    (traits.isStrict ? 0 : LONGEST_YIELD);
  // A lock that changes hands has not stayed free, even if no step found it taken.
  events.on('claimsChanged', (resource) => {
    for (const call of ledger.waiting()) {
      if (call.resources.includes(resource) && resource.room() < call.weight)
        freeSince.delete(call);
    }
  });
  // During an offer to outsiders a lock is free on purpose. The check of offers bounds that time.
  const offerEnds = new Map<string, number>();
  events.on('executed', (execution) => {
    for (const { name, endsAt } of offersIn(execution)) offerEnds.set(name, endsAt);
  });
  events.on('timePassed', () => {
    if (loop.now < world.allFaults.calmFrom) return;
    const rooms = new Map(ledger.resources.map((resource) => [resource, resource.room()]));
    const waiting = [...ledger.waiting()];
    for (const call of waiting) {
      const { resources } = call;
      const [first] = resources as [Resource];
      // In a fair line, a request that fits may stand behind one that does not.
      const rivals = first.traits.isFair
        ? waiting.filter((each) => each.resources[0] === first)
        : [];
      const weight = Math.max(call.weight, ...rivals.map((each) => each.weight));
      if (resources.some((each) => (rooms.get(each) as number) < weight)) freeSince.delete(call);
      else if (!freeSince.has(call)) freeSince.set(call, loop.now);
      const kept = resources.map(({ name }) => Math.max(offerEnds.get(name) ?? 0, keptUntil(name)));
      const dueFrom = Math.max(calmFor(world, first), asleepUntil(call), ...kept);
      const idle = loop.now - Math.max(freeSince.get(call) ?? Infinity, dueFrom);
      if (idle > allowance(first))
        fail(`${nameOf(call)} is asleep, though it has been free for ${ms(idle)}`);
    }
  });
};

/** In a calm, a process attempts again only when something has happened, or on a tick. */
export const noPolling: Check = (world, fail) => {
  const { events, ledger, loop } = world;
  const quietSpells = new Map<Resource, { since: number; attempts: Map<Process, number> }>();
  const onNews = ({ resources }: Call): void =>
    resources.forEach((each) => quietSpells.delete(each));
  events.on('callBegan', onNews).on('callEnded', onNews);
  events.on('claimsChanged', (resource) => quietSpells.delete(resource));
  const offerEnds = new Map<string, number>();
  events.on('executed', (execution, deployment) => {
    const { request, messages } = execution;
    for (const { name, endsAt } of offersIn(execution)) offerEnds.set(name, endsAt);
    if (messages.length > 0 || loop.now < world.allFaults.calmFrom) return quietSpells.clear();
    for (const { name } of actionsOf(request).filter(isAttempt)) {
      const resource = ledger.resources.find(
        (each) => each.name === name && each.deployment === deployment,
      );
      if (resource === undefined || resource.traits.polls) continue;
      const spell = quietSpells.get(resource) ?? {
        since: loop.now,
        attempts: new Map<Process, number>(),
      };
      const attempts = (spell.attempts.get(request.sender) ?? 0) + 1;
      quietSpells.set(resource, spell).get(resource)?.attempts.set(request.sender, attempts);
      const waiters = [...ledger.waiting()].filter(
        ({ thread, resources }) =>
          thread.process === request.sender && resources.includes(resource),
      );
      const ticks = resource.traits.isStrict ? (2 * (loop.now - spell.since)) / TICK : 0;
      const isDraining =
        resource.traits.format === READ_WRITE && (offerEnds.get(name) ?? 0) > spell.since;
      const looks = isDraining ? LOOKS_IN_A_DRAIN : 0;
      if (attempts > (waiters.length + 1) * (4 + ticks + looks)) {
        fail(`${request.sender.name} has tried ${name} ${attempts} times while nothing happened`);
      }
    }
  });
};
