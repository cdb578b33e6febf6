import type { Deployment } from '../redis/deployment.js';
import { Refusal } from '../redis/reply.js';
import { Store } from '../redis/store.js';
import type { Fault, Scene } from './fault.js';

type Repair = (what: string, mend: () => void) => void;

/** A fault of one deployment's servers. It says what it did, and how that ends, to `repair`. */
function ofServers(strike: (deployment: Deployment, repair: Repair, scene: Scene) => void): Fault {
  return (scene) => {
    const deployment = scene.random.pick(scene.world.deployments);
    if (deployment.isUnderRepair) return;
    deployment.isUnderRepair = true;
    const repair: Repair = (what, mend) =>
      scene.cause(what, scene.duration, () => {
        mend();
        deployment.isUnderRepair = false;
      });
    strike(deployment, repair, scene);
  };
}

/** Stops the replica from following, and fails over a moment later without what it has missed. */
function lossyFailover(oldPrimary: 'dies' | 'takes writes'): Fault {
  return ofServers((deployment, _, { world, random, duration, cause }) => {
    const { primary, replica } = deployment;
    deployment.replication = undefined;
    cause(`${replica.name} falls behind`, random.pick([0, 5, 50, 200]), () => {
      if (oldPrimary === 'dies') primary.stop();
      deployment.promote();
      deployment.noteLoss(primary.store, 'failover');
      // Its clients find out by READONLY, or at last when a sentinel drops them.
      world.loop.after(duration, () => deployment.resynchronize());
      const lasts = duration + random.between(1, 500);
      cause(`${replica.name} is promoted, and ${primary.name} ${oldPrimary}`, lasts, () => {
        primary.dropClients();
        deployment.isUnderRepair = false;
      });
    });
  });
}

export const serverFaults = {
  'script-flush'({ world, random }) {
    const { primary } = random.pick(world.deployments);
    // No trouble: callers must notice nothing.
    world.trace.add('FAULT', `${primary.name} flushes its scripts`);
    primary.database.scripts.clear();
  },

  busy: ofServers(({ primary }, repair) => {
    primary.database.refusal = new Refusal('BUSY Redis is busy running a script.');
    repair(`${primary.name} is busy`, () => (primary.database.refusal = undefined));
  }),

  restart: ofServers(({ primary }, repair) => {
    primary.stop();
    repair(`${primary.name} restarts with its data`, () => (primary.isUp = true));
  }),

  'empty-restart': ofServers((deployment, repair) => {
    const { primary } = deployment;
    const former = new Store(primary.store.microseconds);
    primary.stop();
    former.copyFrom(primary.store);
    primary.store.copyFrom(deployment.initialData);
    deployment.resynchronize();
    deployment.noteLoss(former, 'restart');
    repair(`${primary.name} restarts without its data`, () => (primary.isUp = true));
  }),

  switchover: ofServers((deployment, repair) => {
    const { primary, replica } = deployment;
    deployment.resynchronize();
    deployment.promote();
    deployment.resynchronize();
    repair(`${replica.name} takes over with all data`, () => primary.dropClients());
  }),

  failover: lossyFailover('dies'),
  'split-brain': lossyFailover('takes writes'),

  'replica-lag': ofServers(({ replication, replica }, repair, { duration }) => {
    replication?.holdFor(duration);
    repair(`${replica.name} lags`, () => undefined);
  }),
} satisfies Record<string, Fault>;
