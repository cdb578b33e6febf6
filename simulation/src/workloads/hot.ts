import type { Client, Lock } from '@leasehold/core';
import { detach } from '@leasehold/core/dist/internal.js';
import { PERMITS, SEMAPHORE } from '../ledger/formats.js';
import type { Resource, Traits } from '../ledger/resource.js';
import type { Random } from '../random.js';
import type { World } from '../world/world.js';
import { takeCounted } from './counters.js';
import { callFlight } from './flight.js';
import { REDISSON, REDISSON_WRITER, takeAsForeigner } from './foreign.js';
import { type Form, lockTarget, takeOrForce, takeTurn, useAndRelease } from './lock-turn.js';
import { FAIR, MUTEX, READ_WRITE_LOCK } from './locks.js';
import type { Style } from './task.js';
import type { Turn, Workload } from './workload.js';

// This outlasts a client's subscription, so that a holder forgets that the name is contended.
const SLOW_WORK = 1_200;
const LONGEST_COUNTED_WAIT = 5_000;

interface HotName {
  readonly resource: Resource;
  /** Makes a turn repeat without a pause while a rush lasts. */
  readonly backToBack: (turn: Turn) => Turn;
}

/** An undisturbed run starts with a steady rush, which lasts for many rounds and has no habits. */
function declareHotName(world: World, name: string, traits: Traits, random: Random): HotName {
  const { loop, plan, ledger } = world;
  const isSlow = !!traits.handsOver && random.chance(0.3);
  const steadyTime = isSlow ? 40 * SLOW_WORK : 400 + 400 * plan.latency;
  const steadyUntil = plan.isUndisturbed ? steadyTime : 0;
  const brief: Style = {
    habits: random.chance(0.5) ? plan.habits : [],
    work: (dice) => (dice.chance(0.8) ? dice.duration(1, 2 + 2 * plan.latency) : 0),
  };
  // Without streaks, a far party that is not back in line by the next release has missed that turn.
  const wayBack = traits.handsOver || traits.format === PERMITS ? 0 : 2 * plan.latency;
  const steady: Style = {
    habits: [],
    work: (dice) => (isSlow ? SLOW_WORK : wayBack + brief.work(dice)),
  };
  const isHot = (): boolean =>
    loop.now < steadyUntil ||
    plan.rushes.some((rush) => loop.now >= rush && loop.now < rush + 110 + 20 * plan.latency);
  return {
    resource: ledger.declare(name, { ...traits, steadyUntil }),
    backToBack: (turn) => async (task) => {
      while (isHot() && !task.process.isClosing) {
        const startedAt = loop.now;
        await detach(() => turn(task.next(startedAt < steadyUntil ? steady : brief)));
        // Calls that fail at once must not stop the clock.
        if (loop.now === startedAt && task.random.chance(0.5)) await task.process.sleep(1);
      }
    },
  };
}

function hotLock(
  traits: Traits,
  get: (client: Client, name: string) => Lock,
  weight = 1,
): Workload {
  const protocol = traits === READ_WRITE_LOCK ? REDISSON_WRITER : REDISSON;
  return {
    isHot: true,
    prepare(world, name, random) {
      const { resource, backToBack } = declareHotName(world, name, traits, random);
      let foreigner: string | undefined;
      return backToBack(async (task) => {
        const { process } = task;
        if (
          world.plan.habits.includes('foreign parties') &&
          task.name === (foreigner ??= task.name)
        ) {
          await takeAsForeigner(task, protocol, resource);
          // A real client would spend a round trip between its release and its next request.
          return process.sleep(process.packetDelay() + process.packetDelay());
        }
        const lock = get(task.clientOf(resource), name);
        return takeOrForce(task, lock, lockTarget(lock, [resource], weight));
      });
    },
  };
}

export const hot = hotLock({ ...MUTEX, handsOver: true }, (client, name) => client.getLock(name));
export const hotFair = hotLock(FAIR, (client, name) => client.getFairLock(name));

export const hotWrite = hotLock(
  READ_WRITE_LOCK,
  (client, name) => client.getReadWriteLock(name).writeLock(),
  READ_WRITE_LOCK.capacity,
);
/** Readers that overlap, and so never leave the lock free for a foreign writer by themselves. */
export const hotRead = hotLock(READ_WRITE_LOCK, (client, name) =>
  client.getReadWriteLock(name).readLock(),
);

export const hotPermits: Workload = {
  isHot: true,
  prepare(world, name, random) {
    const capacity = random.between(1, 2);
    const { resource, backToBack } = declareHotName(
      world,
      name,
      { format: PERMITS, capacity },
      random,
    );
    resource.deployment.preset(name, String(capacity));
    return backToBack((task) => {
      const pool = task.clientOf(resource).getPermitExpirableSemaphore(name);
      const withPermit: Form = (options, body) =>
        pool.withPermit((hold) => useAndRelease(hold, body), options);
      const forms = { withPermit };
      return takeTurn(task, { name, resources: [resource], weight: 1, forms, isLock: false });
    });
  },
};

export const hotSemaphore: Workload = {
  isHot: true,
  prepare(world, name, random) {
    const traits = { format: SEMAPHORE, capacity: random.between(1, 2) };
    const { resource, backToBack } = declareHotName(world, name, traits, random);
    resource.deployment.preset(name, String(traits.capacity));
    return backToBack((task) => {
      const { wait, signal } = task.patience();
      return takeCounted(task, resource, 1, { wait: Math.min(wait, LONGEST_COUNTED_WAIT), signal });
    });
  },
};

/** No function gives a result, so every caller has to run in its turn. */
export const hotFlight: Workload = {
  isHot: true,
  prepare(world, name, random) {
    const { resource, backToBack } = declareHotName(world, name, MUTEX, random);
    const intent = { keep: 0, work: 0, outcome: new Error('no result') };
    return backToBack((task) => callFlight(task, resource, intent));
  },
};
