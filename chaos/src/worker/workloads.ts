import {
  type Client,
  type Lock,
  type Lockable,
  type LockOptions,
  LeaseholdError,
} from '@leasehold/core';
import { machineTime } from '../clock.js';
import type { Mode } from '../history.js';
import type { Random } from '../random.js';
import {
  HOT_WATCHDOG_TIMEOUT,
  namesOf,
  PERMITS,
  type Primitive,
  VOTES,
  WATCHDOG_TIMEOUT,
} from '../settings.js';
import type { Clients } from './clients.js';
import { flight } from './flight.js';
import type { Surroundings } from './flow.js';
import { queued } from './queued.js';
import { crossing, handingOff, hurrying, stalling, takingTurns } from './rounds.js';
import { token } from './token.js';
import type { Grant, Workload } from './workload.js';

// After so many rounds a task rests until the next whole second, when they all start together.
const RUSH = 40;

/** Re-enters with the same lease, so that the hold has one lease throughout. */
function reentry(lock: Lockable, { lease }: LockOptions): Grant['reenter'] {
  return (inside) => lock.withLock(inside, { wait: 0, lease });
}

function holding(lock: Lock, mode: Mode = 'exclusive'): Workload {
  return {
    run: (terms, work) =>
      lock.withLock(
        (hold) =>
          work({
            hold,
            mode,
            claims: [hold],
            reenter: reentry(lock, terms),
            handOff: (life) => hold.handOff(life),
          }),
        terms,
      ),
  };
}

function hot(lock: Lock, random: Random): Workload {
  let rounds = 0;
  return {
    ...holding(lock),
    watchdogTimeout: HOT_WATCHDOG_TIMEOUT,
    vary: hurrying(random),
    rest: () => (++rounds % RUSH > 0 ? 0 : 1_000 - (machineTime() % 1_000)),
  };
}

function readWrite(client: Client, random: Random): Workload {
  const lock = client.getReadWriteLock('read-write');
  const [reading, writing] = [holding(lock.readLock(), 'shared'), holding(lock.writeLock())];
  return { run: (terms, work) => (random.chance(65) ? reading : writing).run(terms, work) };
}

function permit(client: Client): Workload {
  const semaphore = client.getPermitExpirableSemaphore('permit');
  return {
    prepare: () => semaphore.trySetPermits(PERMITS),
    run: (terms, work) =>
      semaphore.withPermit((hold) => work({ hold, mode: 'permit', claims: [hold] }), terms),
  };
}

/** Callers declare different sizes, as they do while a deploy changes it. */
function sized(client: Client, random: Random): Workload {
  return {
    run(terms, work) {
      const size = random.chance(25) ? PERMITS - 1 : PERMITS;
      return client
        .getPermitExpirableSemaphore('sized', { permits: size })
        .withPermit((hold) => work({ hold, mode: 'permit', size, claims: [hold] }), terms);
    },
  };
}

function red({ usual, voters }: Clients): Workload {
  const lock = usual.getRedLock(...voters.map((voter, at) => voter.getLock(VOTES[at] as string)));
  const claims = [{ name: 'red', owner: 'a majority', token: undefined }];
  return {
    // No lease may outlast the time for which a server stays down.
    vary: (round) => ({ ...round, lease: round.lease && Math.min(round.lease, WATCHDOG_TIMEOUT) }),
    run: (terms, work) =>
      lock.withLock(
        (hold) =>
          work({ hold, mode: 'exclusive', claims, votes: VOTES, reenter: reentry(lock, terms) }),
        terms,
      ),
  };
}

/** Any two of three locks in either order, which would deadlock if they were taken as named. */
function multi(client: Client, random: Random): Workload {
  const locks = namesOf('multi').map((name) => client.getFencedLock(name));
  return {
    run(terms, work) {
      const [first, second] = random.deal(locks);
      const members = [first, second] as Lock[];
      const lock = client.getMultiLock(...members);
      return lock.withLock((hold) => {
        const claims = members.flatMap((member) => member.hold ?? []);
        return work({ hold, mode: 'exclusive', claims, reenter: reentry(lock, terms) });
      }, terms);
    },
  };
}

function deadlock(client: Client, random: Random): Workload {
  return {
    vary: crossing(random),
    run: ({ name, ...terms }, work) =>
      holding(client.getFencedLock(name as string)).run(terms, work),
  };
}

/** Turns of every length, so that the lock changes hands in each way that it can. */
function handOver({ patient }: Clients, random: Random, { blocker, tap }: Surroundings): Workload {
  return {
    ...holding(patient.getLock('hand-over')),
    watchdogTimeout: HOT_WATCHDOG_TIMEOUT,
    vary: takingTurns(random),
    rest: () => random.between(0, 20),
    onStarted: ({ way, name, owner }) =>
      blocker.onStarted(way, tap.evidence.isSwapSent(name, owner)),
  };
}

/** The usual home-made lock: `SET NX PX`, and a holder that takes no notice of the expiry. */
function broken(client: Client): Workload {
  const lock = client.getTokenLock('broken');
  const hold = { isValid: true, signal: new AbortController().signal };
  return {
    percentLong: 100,
    async run({ wait }, work) {
      const owner = await lock.tryLock(wait, 200);
      if (owner === null) throw new LeaseholdError('LOCK_TIMEOUT', 'The lock stayed taken.');
      await work({
        hold,
        mode: 'exclusive',
        claims: [{ name: 'broken', owner, token: undefined }],
      });
      await lock.unlock(owner);
    },
  };
}

/** The workloads that a `Task` can run. The other primitives have flows of their own. */
export type Held = Exclude<Primitive, 'semaphore' | 'latch' | 'election'>;

type Factory = (clients: Clients, random: Random, surroundings: Surroundings) => Workload;

export const WORKLOADS: Record<Held, Factory> = {
  lock: ({ usual }) => holding(usual.getLock('lock')),
  fenced: ({ usual }) => holding(usual.getFencedLock('fenced')),
  fair: ({ usual }) => holding(usual.getFairLock('fair', { fenced: true })),
  spin: ({ usual }) => holding(usual.getSpinLock('spin', { fenced: true })),
  hot: ({ patient }, random) => hot(patient.getLock('hot'), random),
  'hot-fair': ({ patient }, random) => hot(patient.getFairLock('hot-fair'), random),
  write: ({ usual }) => holding(usual.getReadWriteLock('write').writeLock()),
  'read-write': ({ usual }, random) => readWrite(usual, random),
  permit: ({ usual }) => permit(usual),
  multi: ({ usual }, random) => multi(usual, random),
  ticket: ({ usual }, random) => ({
    ...holding(usual.getFencedLock('ticket')),
    vary: handingOff(random),
  }),
  deadlock: ({ usual }, random) => deadlock(usual, random),
  queued: ({ usual }, random, { recorder }) => queued(usual, random, recorder),
  stall: ({ usual }, random) => ({
    ...holding(usual.getFencedLock('stall')),
    vary: stalling(random),
  }),
  'hand-over': handOver,
  token: ({ usual }, random, { recorder }) => token(usual, random, recorder),
  red,
  sized: ({ usual }, random) => sized(usual, random),
  flight: ({ usual }, random, { recorder }) => flight(usual, random, recorder),
  broken: ({ usual }) => broken(usual),
};
