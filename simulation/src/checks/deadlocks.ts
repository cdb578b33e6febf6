import { type Call, codeOf, nameOf } from '../ledger/call.js';
import type { Held } from '../ledger/held.js';
import type { Resource } from '../ledger/resource.js';
import { type Check, fewRoundTrips, ms } from './check.js';

// The documented "about three seconds".
const LONGEST_DEADLOCK = 3_500;

/** The waits that lead back to themselves, from each to the waits of whoever holds what it wants. */
function inCycles(waits: readonly Call[], holds: readonly Held[]): Call[] {
  const holding = waits.filter(({ thread }) => holds.some((held) => held.thread === thread));
  const blockersOf = ({ thread, resources }: Call): Call[] =>
    holding.filter(
      (other) =>
        other.thread !== thread &&
        holds.some(
          (held) =>
            held.thread === other.thread &&
            held.call.resources.some((each) => resources.includes(each)),
        ),
    );
  return holding.filter((wait) => {
    const reached = new Set(blockersOf(wait));
    for (const each of reached) for (const next of blockersOf(each)) reached.add(next);
    return reached.has(wait);
  });
}

/** `DEADLOCK` ends one wait of a cycle and no other wait. In a calm, no cycle lasts. */
export const deadlocksBreak: Check = (world, fail) => {
  const { events, ledger, loop, allFaults, plan } = world;
  if (plan.settings.onDeadlock !== 'reject') return;
  const lastInCycle = new WeakMap<Call, number>();
  const freedBy = new WeakMap<Call, Call>();
  let stuckSince = new Map<Call, number>();
  const standing = (): Call[] => inCycles([...ledger.waiting()], [...ledger.holds]);

  events.on('timePassed', () => {
    for (const call of standing()) {
      lastInCycle.set(call, loop.now);
      freedBy.delete(call);
    }
    const valid = [...ledger.holds].filter(({ belief }) => belief.validUntil > loop.now);
    // A re-entry waits for nobody but its own flow.
    const waits = [...ledger.waiting()].filter(({ thread, resources }) =>
      valid.every(
        (held) => held.thread !== thread || !resources.includes(held.call.resources[0] as Resource),
      ),
    );
    stuckSince = new Map(
      inCycles(waits, valid).map((call) => [call, stuckSince.get(call) ?? loop.now]),
    );
    for (const [call, since] of stuckSince) {
      const time = loop.now - Math.max(since, allFaults.calmFrom);
      if (time > LONGEST_DEADLOCK) fail(`${nameOf(call)} has been in a cycle for ${ms(time)}`);
    }
  });

  events.on('callEnded', (call, outcome) => {
    if (typeof outcome === 'string' || codeOf(outcome.error) !== 'DEADLOCK') return;
    const [seenAt, victim] = [lastInCycle.get(call), freedBy.get(call)];
    if (seenAt === undefined) return fail(`${nameOf(call)} was rejected, but was in no cycle`);
    if (victim !== undefined)
      return fail(`${nameOf(call)} was rejected as well as ${nameOf(victim)}`);
    if (seenAt >= allFaults.calmFrom && loop.now > seenAt + fewRoundTrips(world))
      fail(`${nameOf(call)} was rejected ${ms(loop.now - seenAt)} after its cycle had ended`);
    const left = standing();
    for (const other of inCycles([call, ...ledger.waiting()], [...ledger.holds])) {
      if (left.includes(other)) continue;
      freedBy.set(other, call);
      stuckSince.delete(other);
    }
  });
};
