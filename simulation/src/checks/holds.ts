import { nameOf, type Thread } from '../ledger/call.js';
import { LATCH, SEMAPHORE } from '../ledger/formats.js';
import { type Held, isExcused, namesOf } from '../ledger/held.js';
import { TIMER_LATENESS } from '../world/process.js';
import type { FaultWatch } from '../world/fault-watch.js';
import type { World } from '../world/world.js';
import { type Check, ms } from './check.js';

/** No more is validly held than there is, but for what Redis has lost or was forced open. */
export const exclusion: Check = ({ events, ledger, loop }, fail) => {
  events.on('step', () => {
    if (ledger.holds.size < 2) return;
    const valid = [...ledger.holds].filter(
      (held) => held.belief.validUntil > loop.now && !isExcused(held),
    );
    for (const { name, traits, deployment } of ledger.resources) {
      if (traits.format === LATCH) continue;
      // A counting semaphore's permits have no owners, so a loss of data excuses all of them.
      if (traits.format === SEMAPHORE && deployment.lostDataAt > -Infinity) continue;
      const holders = valid.filter(({ call }) => call.resources.some((each) => each.name === name));
      const weights = new Map<Thread, number>();
      for (const { thread, call } of holders) {
        weights.set(thread, Math.max(call.weight, weights.get(thread) ?? 0));
      }
      if ([...weights.values()].reduce((sum, weight) => sum + weight, 0) > traits.capacity) {
        fail(`These are all valid at once: ${holders.map(nameOf).join('; ')}`);
      }
    }
  });
};

/** Redis has each valid hold, or its predecessor's, for at least as long as its holder trusts it. */
export const backing: Check = ({ events, ledger, loop }, fail) => {
  events.on('step', () => {
    for (const held of ledger.holds) {
      if (held.belief.validUntil <= loop.now) continue;
      for (const stake of held.belief.stakes) {
        const { resource, validUntil } = stake;
        const endOf = (owner: string): number =>
          Math.max(resource.endOf(owner), resource.excused.get(owner) ?? -Infinity);
        const endsAt = Math.max(...namesOf(stake).map(endOf));
        if (validUntil <= Math.max(endsAt, loop.now)) continue;
        const inRedis = endsAt > loop.now ? `has it until ${ms(endsAt)}` : 'does not have it';
        fail(
          `${nameOf(held)} is valid until ${ms(validUntil)}, but ${resource.deployment.name} ${inRedis}`,
        );
      }
    }
  });
};

/** A signal aborts when its hold stops being valid, without anyone asking. */
export const hearing: Check = ({ events, ledger, loop }, fail) => {
  events.on('timePassed', () => {
    for (const held of ledger.holds) {
      const { signal, thread, belief } = held;
      if (signal?.aborted !== false || held.isReleasing || thread.process.state !== 'running')
        continue;
      // A timer is set in whole milliseconds, and may then be late.
      const due = Math.max(belief.validUntil, thread.process.resumedAt) + 1.1 + TIMER_LATENESS;
      if (loop.now > due)
        fail(`${nameOf(held)} is no longer valid, but its signal has not aborted`);
    }
  });
  events.on('asked', (held, isValid) => {
    if (isValid !== held.belief.validUntil > loop.now)
      fail(`${nameOf(held)} says isValid ${isValid}`);
  });
};

/** A hold that has ended stays so. */
export const noRevival: Check = ({ events, ledger, loop }, fail) => {
  const ended = new WeakSet<Held>();
  // A worker does not know the main thread's deadline, so its renewal counts even if it comes late.
  // That is sound only while nobody has been told of a loss, and Redis has had the hold throughout.
  const awaitsWorker = ({ thread, signal, belief }: Held): boolean =>
    signal?.aborted === false &&
    [...ledger.holds].some((each) => each.thread === thread && each.isRenewed) &&
    belief.stakes.some(
      ({ resource, owner }) => resource.endOf(owner) > loop.now || resource.excused.has(owner),
    );
  const look = (): void => {
    for (const held of ledger.holds) {
      if (held.belief.validUntil <= loop.now) {
        if (!awaitsWorker(held)) ended.add(held);
      } else if (ended.has(held)) fail(`${nameOf(held)} had ended, and is valid again`);
    }
  };
  events.on('step', look).on('timePassed', look);
};

/** Tells of each renewed hold that is lost though these faults have been absent since its call. */
export function lossOfRenewedHolds(
  world: World,
  allFaults: FaultWatch,
  onLoss: (held: Held) => void,
) {
  const { events, ledger, loop } = world;
  events.on('step', () => {
    for (const held of ledger.holds) {
      const { isRenewed, isReleasing, belief, call, thread } = held;
      if (!isRenewed || isReleasing || belief.validUntil > loop.now) continue;
      if (call.startedAt < allFaults.calmFrom || thread.process.isClosing || isExcused(held))
        continue;
      if (!ledger.outOfTime.has(thread)) onLoss(held);
    }
  });
}

/** In a calm, the watchdog keeps a hold for as long as it is wanted. */
export const renewal: Check = (world, fail) =>
  lossOfRenewedHolds(world, world.allFaults, (held) =>
    fail(`${nameOf(held)} was lost while nothing was wrong`),
  );

/** A token is above those of all other holders that were granted before it was asked for. */
export const risingTokens: Check = ({ events, loop }, fail) => {
  const grants: { held: Held; token: number; at: number }[] = [];
  events.on('granted', (held) => {
    const { token, call, thread } = held;
    if (token === undefined) return;
    for (const earlier of grants) {
      if (earlier.held.call.resources[0] !== call.resources[0]) continue;
      const isSameHold = earlier.held.thread === thread && earlier.token === token;
      if (
        isSameHold ||
        (earlier.at <= call.startedAt ? earlier.token < token : earlier.token !== token)
      )
        continue;
      fail(
        `${nameOf(held)} has token ${token}, after ${earlier.held.thread.name} had ${earlier.token}`,
      );
    }
    grants.push({ held, token, at: loop.now });
  });
};
