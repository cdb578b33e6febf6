import {
  type Client,
  type Hold,
  type Lock,
  type Lockable,
  type LockOptions,
  LeaseholdError,
} from '@leasehold/core';
import type { Mode } from '../history.js';
import type { Random } from '../random.js';
import { namesOf, PERMITS, type Primitive, RESPONSE_TIMEOUT } from '../settings.js';
import type { Observable } from './recorder.js';
import { crossing, handingOff, type Round, stalling } from './rounds.js';

const THREAD_START_UP = 5_000;

/** What a task is given, whatever the primitive. */
export interface Grant {
  readonly hold: Observable;
  readonly mode: Mode;
  /** One for each name that is held. */
  readonly claims: readonly Pick<Hold, 'name' | 'owner' | 'token'>[];
  readonly reenter?: (inside: () => void) => Promise<void>;
  readonly handOff?: Hold['handOff'];
}

/** The options of a call, and which name it is for if there is a choice. */
export type Terms = LockOptions & { readonly wait: number; readonly name?: string };

export interface Workload {
  /** How many holds in a hundred are long ones, if not the usual share. */
  readonly percentLong?: number;
  /** Sets up what Redis must have first, and may have lost since. */
  readonly prepare?: () => Promise<unknown>;
  /** How much longer than one request that may take. */
  readonly prepareWait?: number;
  /** Turns a usual round into one of this workload's. */
  readonly vary?: (round: Round) => Round;
  /** Acquires, runs `work` and releases. */
  run(terms: Terms, work: (grant: Grant) => Promise<void>): Promise<void>;
}

/** With the same lease, so that the hold has one lease throughout. */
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

function stall(client: Client, random: Random): Workload {
  let started = false;
  return {
    ...holding(client.getFencedLock('stall')),
    vary: stalling(random),
    // The first call with maxStall also waits for the thread to start, whatever its own `wait`.
    prepareWait: THREAD_START_UP + RESPONSE_TIMEOUT,
    async prepare() {
      const lock = client.getLock(`start-up ${client.id}`);
      started ||= await lock.withLock(() => true, { wait: 0, maxStall: 1_000 });
    },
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

export const WORKLOADS: Record<Primitive, (client: Client, random: Random) => Workload> = {
  lock: (client) => holding(client.getLock('lock')),
  fenced: (client) => holding(client.getFencedLock('fenced')),
  fair: (client) => holding(client.getFairLock('fair', { fenced: true })),
  spin: (client) => holding(client.getSpinLock('spin', { fenced: true })),
  write: (client) => holding(client.getReadWriteLock('write').writeLock()),
  'read-write': readWrite,
  permit,
  multi,
  ticket: (client, random) => ({
    ...holding(client.getFencedLock('ticket')),
    vary: handingOff(random),
  }),
  deadlock,
  stall,
  broken,
};
