import { REPLICA_LOSS_PAUSE } from '../ledger/acknowledgement.js';
import { nameOf } from '../ledger/call.js';
import { type Held, isExcused, namesOf, type Stake } from '../ledger/held.js';
import { FOREIGN } from '../ledger/ledger.js';
import type { Server } from '../redis/server.js';
import { DRIFT } from '../world/process.js';
import { type Check, ms } from './check.js';
import { lossOfRenewedHolds } from './holds.js';

function endOn({ store }: Server, { resource }: Stake, owners: Iterable<string>): number {
  const ends = resource.endsIn(store);
  return Math.max(...[...owners].map((owner) => ends.get(owner) ?? -Infinity));
}

/** With a count of `replicas`, a failover at any moment would leave each valid hold as it is. */
export const replication: Check = ({ events, ledger, loop, plan }, fail) => {
  if (!plan.countsReplicas) return;
  events.on('step', () => {
    for (const held of ledger.holds) {
      if (held.belief.validUntil <= loop.now || isExcused(held)) continue;
      for (const stake of held.belief.stakes) {
        const { resource, owner, validUntil } = stake;
        const { replica, hasReplica } = resource.deployment;
        if (owner.startsWith(FOREIGN) || !hasReplica) continue;
        if (validUntil > Math.max(endOn(replica, stake, namesOf(stake)), loop.now))
          fail(`${nameOf(held)} is valid until ${ms(validUntil)}, but not on ${replica.name}`);
      }
    }
  });
};

/**
 * By default, a grant that was made while the primary had an online replica is on that replica
 * before its holder starts, and after its promotion, for the lease that it was granted.
 */
export const promotion: Check = ({ events, ledger, loop, acknowledgement }, fail) => {
  if (!acknowledgement.isAutomatic) return;
  const look = (held: Held, stake: Stake): void => {
    const durability = acknowledgement.durabilityOf(stake);
    if (durability === undefined) return;
    // A holder may shorten its lease, and the renewal that lengthens it again waits for no replica.
    durability.until = Math.min(durability.until, stake.validUntil);
    const { owners, until: owed } = durability;
    const { deployment, voided } = stake.resource;
    if (owed <= loop.now || [...owners].some((owner) => voided.has(owner))) return;
    const { primary, replica, hasReplica } = deployment;
    for (const server of hasReplica ? [primary, replica] : [primary]) {
      if (endOn(server, stake, owners) < owed)
        fail(`${nameOf(held)} was granted until ${ms(owed)}, but not on ${server.name}`);
    }
  };
  events.on('step', () => {
    for (const held of ledger.holds) {
      if (held.belief.validUntil > loop.now)
        for (const each of held.belief.stakes) look(held, each);
    }
  });
};

/** By default, a primary that has just lost its replica grants nothing: it may have been deposed. */
export const lostReplica: Check = ({ events, loop, acknowledgement }, fail) => {
  const known = new Set<string>();
  events.on('granted', (held) => {
    // A group gathers its members over time.
    if (held.call.resources.length > 1) return;
    for (const stake of held.belief.stakes) {
      // A re-entry or a relay goes on with a grant that stands.
      const isNew = !namesOf(stake).some((owner) => known.has(owner));
      known.add(stake.owner);
      const time = loop.now - (acknowledgement.unacknowledgedSince(held, stake) ?? -Infinity);
      if (isNew && time < REPLICA_LOSS_PAUSE / (1 + DRIFT))
        fail(`${nameOf(held)} has started ${ms(time)} after its primary lost its replica`);
    }
  });
};

/** Without a count of `replicas`, a replica that is slow, comes or goes costs no renewed hold. */
export const slowReplica: Check = (world, fail) => {
  if (world.plan.countsReplicas) return;
  lossOfRenewedHolds(world, world.primaryFaults, (held) =>
    fail(`${nameOf(held)} was lost while nothing was wrong but the replica`),
  );
};
