import { REPLICA_LOSS_PAUSE } from '../ledger/acknowledgement.js';
import type { Deployment } from '../redis/deployment.js';
import { Refusal } from '../redis/reply.js';
import { Store } from '../redis/store.js';
import type { Cause, Fault, Scene } from './fault.js';

type Repair = (what: string, mend: () => void, cause?: Cause) => void;
type Strike = (deployment: Deployment, repair: Repair, scene: Scene) => void;

const LONGEST_SYNC = 3_000;

/** A fault of one deployment's servers. It says what it did, and how that ends, to `repair`. */
function ofServers(
  strike: Strike,
  canStrike: (deployment: Deployment) => boolean = () => true,
): Fault {
  return (scene) => {
    const deployment = scene.random.pick(scene.world.deployments);
    if (deployment.isUnderRepair || !canStrike(deployment)) return;
    deployment.isUnderRepair = true;
    const repair: Repair = (what, mend, cause = scene.cause) =>
      cause(what, scene.duration, () => {
        deployment.isUnderRepair = false;
        mend();
      });
    strike(deployment, repair, scene);
  };
}

function ofReplicated(strike: Strike): Fault {
  return Object.assign(
    ofServers(strike, ({ hasReplica }) => hasReplica),
    { needsReplica: true },
  );
}

/** The second server becomes the primary's replica, at once or after a full copy. */
function rejoin(deployment: Deployment, { random, causeOfReplica }: Scene): void {
  if (random.chance(0.6)) return deployment.resynchronize();
  deployment.isUnderRepair = true;
  deployment.startSync();
  const time = Math.ceil(random.duration(10, LONGEST_SYNC));
  causeOfReplica(`${deployment.replica.name} takes a full copy`, time, () => {
    deployment.resynchronize();
    deployment.isUnderRepair = false;
  });
}

/** Stops the primary, and gives what starts it again. */
function stopPrimary(deployment: Deployment, scene: Scene): () => void {
  const { primary, hasReplica } = deployment;
  deployment.loseReplica();
  primary.stop();
  return () => {
    primary.isUp = true;
    if (hasReplica) rejoin(deployment, scene);
  };
}

/**
 * The replica falls behind, and is promoted without what it has missed. The old primary sees the
 * link end before the promotion, as it happens, or never.
 */
function lossyFailover(oldPrimary: 'dies' | 'takes writes'): Fault {
  return ofReplicated((deployment, _, scene) => {
    const { world, random, duration, cause } = scene;
    const { primary, replica } = deployment;
    const seesEnd = random.pick(['before', 'at promotion', 'at promotion', 'never']);
    if (seesEnd === 'before') deployment.loseReplica();
    deployment.stream = undefined;
    cause(`${replica.name} falls behind`, random.pick([0, 5, 50, 200, 1_000]), () => {
      if (oldPrimary === 'dies' || seesEnd !== 'never') deployment.loseReplica();
      if (oldPrimary === 'dies') primary.stop();
      deployment.promote();
      deployment.noteLoss(primary.store, 'failover');
      // Its clients find out by READONLY, or at last when a sentinel drops them.
      world.loop.after(duration, () => deployment.startSync());
      const lasts = duration + random.between(1, 500);
      cause(`${replica.name} is promoted, and ${primary.name} ${oldPrimary}`, lasts, () => {
        primary.dropClients();
        deployment.resynchronize();
        deployment.isUnderRepair = false;
      });
    });
  });
}

export const serverFaults = {
  'script-flush'({ world, random }) {
    const { primary } = random.pick(world.deployments);
    // This does not end the calm, since callers must notice nothing of it.
    world.trace.add('FAULT', `${primary.name} flushes its scripts`);
    primary.database.scripts.clear();
  },

  busy: ofServers(({ primary }, repair) => {
    primary.database.refusal = new Refusal('BUSY Redis is busy running a script.');
    repair(`${primary.name} is busy`, () => (primary.database.refusal = undefined));
  }),

  restart: ofServers((deployment, repair, scene) => {
    repair(`${deployment.primary.name} restarts with its data`, stopPrimary(deployment, scene));
  }),

  'empty-restart': ofServers((deployment, repair, scene) => {
    const { primary } = deployment;
    const former = new Store(primary.store.microseconds);
    const start = stopPrimary(deployment, scene);
    former.copyFrom(primary.store);
    primary.store.copyFrom(deployment.initialData);
    deployment.noteLoss(former, 'restart');
    repair(`${primary.name} restarts without its data`, start);
  }),

  switchover: ofReplicated((deployment, repair) => {
    const { primary, replica } = deployment;
    deployment.resynchronize();
    deployment.promote();
    deployment.resynchronize();
    repair(`${replica.name} takes over with all data`, () => primary.dropClients());
  }),

  failover: lossyFailover('dies'),
  'split-brain': lossyFailover('takes writes'),

  'replica-lag': ofReplicated(({ stream, replica }, repair, { duration, causeOfReplica }) => {
    stream?.holdFor(duration);
    repair(`${replica.name} lags`, () => undefined, causeOfReplica);
  }),

  'replica-leaves': ofReplicated((deployment, repair, scene) => {
    const { world, random, causeOfReplica } = scene;
    // A client that has asked for a count of replicas could never go on without one.
    const comesBack = world.plan.countsReplicas || random.chance(0.5);
    const { name } = deployment.replica;
    deployment.loseReplica();
    causeOfReplica(`${name} leaves`, REPLICA_LOSS_PAUSE);
    if (comesBack) repair(`${name} is away`, () => rejoin(deployment, scene), causeOfReplica);
    else deployment.isUnderRepair = false;
  }),

  'replica-joins': ofServers(
    (deployment, _, scene) => {
      deployment.isUnderRepair = false;
      scene.causeOfReplica(`${deployment.replica.name} joins`);
      rejoin(deployment, scene);
    },
    ({ hasReplica }) => !hasReplica,
  ),
} satisfies Record<string, Fault>;
