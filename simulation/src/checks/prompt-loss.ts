import { nameOf } from '../ledger/call.js';
import { type Held, namesOf } from '../ledger/held.js';
import { DRIFT } from '../world/process.js';
import { type Check, fewRoundTrips, ms } from './check.js';

// The product looks out for a hold from 1.1 s after its grant at the latest, and promises 100 ms.
const LASTING = 1_100 / (1 - DRIFT);
const PROMPT = 100;

/** In a calm, a lasting hold that is forced open hears of it at once. */
export const promptLoss: Check = (world, fail) => {
  const { events, ledger, loop, weather } = world;
  const goneAt = new WeakMap<Held, number>();
  events.on('timePassed', () => {
    for (const held of ledger.holds) {
      const { signal, belief, call, grantedAt } = held;
      if (signal?.aborted !== false || held.isReleasing || call.startedAt < weather.calmFrom)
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
