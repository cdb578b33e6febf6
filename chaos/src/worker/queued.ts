import { EventEmitter } from 'node:events';
import { type Client, type Hold, LeaseholdError } from '@leasehold/core';
import type { Random } from '../random.js';
import type { Recorder } from './recorder.js';
import type { Grant, Terms, Workload } from './workload.js';

// A job that no holder has started in this time starts by itself.
const LONGEST_QUEUING = 300;

/** Shared by the tasks of a process. Whoever has the lock starts the jobs that are waiting. */
const jobs = new EventEmitter();

/** How an emitter, a queue like p-queue and a batch like DataLoader's each start another's job. */
const STARTERS: ((start: () => void) => void)[] = [
  (start) => start(),
  (start) => void Promise.resolve().then(start),
  (start) => process.nextTick(start),
];

/** A job that another task's holder starts is in that holder's context, and must still wait. */
export function queued(client: Client, random: Random, recorder: Recorder): Workload {
  const lock = client.getLock('queued');
  const starters = random.deal(STARTERS);

  async function job(terms: Terms, work: (grant: Grant) => Promise<void>): Promise<void> {
    const inside = async (hold: Hold): Promise<void> => {
      starters.next().value(() => jobs.emit('start', hold));
      await work({
        hold,
        mode: 'exclusive',
        claims: [hold],
        reenter: (nested) => lock.withLock(nested, { wait: 0, lease: terms.lease }),
      });
    };
    if (random.chance(50)) return lock.withLock(inside, terms);
    if (!(await lock.tryLock(terms))) {
      throw new LeaseholdError('LOCK_TIMEOUT', 'The lock stayed taken.');
    }
    try {
      await inside(lock.hold as Hold);
    } finally {
      await lock.unlock();
    }
  }

  return {
    rest: () => random.between(0, 30),
    run: (terms, work) =>
      new Promise((resolve) => {
        const { process, now } = recorder;
        const from = now();
        const start = (starter?: Hold): void => {
          clearTimeout(timer);
          jobs.off('start', start);
          const until = now();
          if (starter?.isValid) recorder.note({ kind: 'queued', process, from, until });
          const wait = Math.max(Math.floor(terms.wait - (until - from)), 0);
          resolve(job({ ...terms, wait }, work));
        };
        const timer = setTimeout(start, random.between(0, Math.min(terms.wait, LONGEST_QUEUING)));
        jobs.on('start', start);
      }),
  };
}
