import { randomUUID } from 'node:crypto';
import type { Client, Lock } from '@leasehold/core';

/** Two clients, because one would hand a lock over without going through Redis. */
export interface Trial {
  readonly holder: Client;
  readonly rival: Client;
  readonly name: string;
  /** Long enough for the trial, and short in case the doctor is killed. */
  readonly lease: number;
}

// Long enough to subscribe and to queue, which need rights of their own.
const BRIEF_WAIT = 300;
const MANY = 20;

export function expectThat(fact: unknown, otherwise: string): void {
  if (!fact) throw new Error(otherwise);
}

function expectRefused(grant: unknown): void {
  expectThat(!grant, 'It was granted to a second client while the first still had it.');
}

async function exerciseLock(mine: Lock, theirs: Lock, { lease }: Trial): Promise<void> {
  await mine.withLock(
    async (hold) => {
      await mine.withLock(() => hold.extend(lease), { lease });
      expectRefused(await theirs.tryLock(BRIEF_WAIT, lease));
    },
    { lease, wait: 0 },
  );
  // Release by hand too, since `withLock` reports a failed release only as an event.
  await (await mine.lock({ lease, wait: 0 })).release();
  await mine.lock({ lease, wait: 0 });
  await mine.forceUnlock();
}

function onLock(get: (client: Client, name: string) => Lock): (trial: Trial) => Promise<void> {
  return (trial) =>
    exerciseLock(get(trial.holder, trial.name), get(trial.rival, trial.name), trial);
}

/** Each primitive taken, contended and given back. Only that shows which rights scripts need. */
export const EXERCISES: Record<string, (trial: Trial) => Promise<void>> = {
  lock: onLock((client, name) => client.getLock(name)),
  'fair lock': onLock((client, name) => client.getFairLock(name)),
  'fenced lock': onLock((client, name) => client.getFencedLock(name, { tokenTtl: 1 })),

  // Enough names to fall on every shard, taken in one call and asked for one by one.
  async 'many names'({ holder, rival, name, lease }) {
    const names = Array.from({ length: MANY }, () => `${name}-${randomUUID()}`);
    const locksOf = (client: Client): Lock[] => names.map((each) => client.getLock(each));
    const results = await Promise.allSettled(
      locksOf(holder).map((each) => each.lock({ lease, wait: 0 })),
    );
    const holds = results.flatMap((each) => (each.status === 'fulfilled' ? each.value : []));
    try {
      for (const result of results) if (result.status === 'rejected') throw result.reason;
      for (const lock of locksOf(rival)) expectRefused(await lock.tryLock(0, lease));
      await Promise.all(holds.map((hold) => hold.extend(lease)));
    } finally {
      await Promise.all(holds.map((hold) => hold.release()));
    }
  },

  async 'read-write lock'(trial) {
    const mine = trial.holder.getReadWriteLock(trial.name);
    const theirs = trial.rival.getReadWriteLock(trial.name);
    await exerciseLock(mine.writeLock(), theirs.readLock(), trial);
    await exerciseLock(mine.readLock(), theirs.writeLock(), trial);
  },

  async 'token lock'({ holder, rival, name, lease }) {
    const token = await holder.getTokenLock(name).tryLock(0, lease);
    expectRefused(await rival.getTokenLock(name).tryLock(BRIEF_WAIT, lease));
    await holder.getTokenLock(name).unlock(token as string);
  },

  async semaphore({ holder, rival, name }) {
    const semaphore = holder.getSemaphore(name);
    await semaphore.trySetPermits(1);
    await semaphore.tryAcquire();
    expectRefused(await rival.getSemaphore(name).tryAcquire(1, BRIEF_WAIT));
    await semaphore.release();
  },

  async 'expirable semaphore'({ holder, rival, name, lease }) {
    const semaphore = holder.getPermitExpirableSemaphore(name);
    await semaphore.trySetPermits(1);
    const permit = (await semaphore.tryAcquire(0, lease)) as string;
    await semaphore.updateLeaseTime(permit, lease);
    expectRefused(await rival.getPermitExpirableSemaphore(name).tryAcquire(BRIEF_WAIT, lease));
    await semaphore.release(permit);
  },

  async latch({ holder, rival, name }) {
    const latch = holder.getCountDownLatch(name);
    await latch.trySetCount(1);
    expectThat(!(await rival.getCountDownLatch(name).await(BRIEF_WAIT)), 'It opened too early.');
    await latch.countDown();
  },
};
