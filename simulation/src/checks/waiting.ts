import { type Call, nameOf } from '../ledger/call.js';
import { offersIn } from '../ledger/offers.js';
import type { Resource } from '../ledger/resource.js';
import { actionsOf, isAttempt } from '../network/requests.js';
import type { Process } from '../world/process.js';
import { calmFor, type Check, fewRoundTrips, ms, TICK } from './check.js';

const LONGEST_POLL_PAUSE = 128;
const LONGEST_YIELD = 500;

/** In a calm, nothing that a caller waits for stays free. */
export const wakeUps: Check = (world, fail) => {
  const { events, ledger, loop } = world;
  const freeSince = new WeakMap<Call, number>();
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
      const offered = resources.map(({ name }) => offerEnds.get(name) ?? 0);
      const idle =
        loop.now - Math.max(freeSince.get(call) ?? Infinity, calmFor(world, first), ...offered);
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
  events.on('executed', ({ request, messages }, deployment) => {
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
      if (attempts > (waiters.length + 1) * (4 + ticks)) {
        fail(`${request.sender.name} has tried ${name} ${attempts} times while nothing happened`);
      }
    }
  });
};
