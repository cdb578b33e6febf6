import { nameOf } from '../ledger/call.js';
import { type Held, namesOf, type Stake } from '../ledger/held.js';
import { FOREIGN } from '../ledger/ledger.js';
import { DRIFT } from '../world/process.js';
import { type Check, fewRoundTrips, ms } from './check.js';

// The product looks out for a hold from 1.1 s after its grant at the latest, and promises 100 ms.
const LASTING = 1_100 / (1 - DRIFT);
const PROMPT = 100;

/** In a calm, a lasting hold that is forced open hears of it at once. */
export const promptLoss: Check = (world, fail) => {
  const { events, ledger, loop, allFaults } = world;
  const goneAt = new WeakMap<Held, number>();
  events.on('timePassed', () => {
    for (const held of ledger.holds) {
      const { signal, belief, call, grantedAt } = held;
      if (signal?.aborted !== false || held.isReleasing || call.startedAt < allFaults.calmFrom)
        continue;
      if (belief.validUntil <= loop.now) continue;
      if (
        belief.stakes.some((stake) =>
          namesOf(stake).some((owner) => stake.resource.endOf(owner) > loop.now),
        )
      )
        continue;
      const since = goneAt.get(held) ?? loop.now;
      goneAt.set(held, since);
      if (loop.now > Math.max(since, grantedAt + LASTING) + PROMPT + fewRoundTrips(world))
        fail(`${nameOf(held)} has been gone for ${ms(loop.now - since)}, and has not heard`);
    }
  });
};

/**
 * A hold that Redis has lost in a restart or a failover has heard of it before its client is granted
 * that name again, and in any case once the calm has come.
 */
export const lossAfterReconnect: Check = ({ events, ledger, loop, allFaults }, fail) => {
  const lostStakes = ({ signal, belief, isReleasing }: Held): Stake[] =>
    signal?.aborted !== false || isReleasing || belief.validUntil <= loop.now
      ? []
      : belief.stakes.filter(
          (stake) =>
            stake.validUntil > loop.now &&
            namesOf(stake).some((owner) => stake.resource.dropped.has(owner)) &&
            namesOf(stake).every((owner) => stake.resource.endOf(owner) <= loop.now),
        );
  events.on('granted', (held) => {
    for (const { resource, owner } of held.belief.stakes) {
      // A grant from before the loss, or from a deposed primary, says nothing of a reconnect.
      const sentAt = resource.claims.get(owner)?.setBy?.request.sentAt ?? -Infinity;
      if (sentAt <= resource.deployment.lostDataAt || owner.startsWith(FOREIGN)) continue;
      for (const other of ledger.holds) {
        if (other.thread === held.thread || other.thread.process !== held.thread.process) continue;
        other.belief = other.look();
        if (lostStakes(other).some((stake) => stake.resource === resource))
          fail(`${nameOf(held)} has started, and ${nameOf(other)} has not heard that it is lost`);
      }
    }
  });
  events.on('timePassed', () => {
    if (loop.now < allFaults.calmFrom) return;
    for (const held of ledger.holds) {
      if (lostStakes(held).length > 0) fail(`${nameOf(held)} has not heard that Redis has lost it`);
    }
  });
};
