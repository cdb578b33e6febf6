// The BullMQ worker of the hand-off example. It claims each job's lock with the job's ticket.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Job, UnrecoverableError, Worker } from 'bullmq';
import { type Hold, LeaseholdError } from 'leasehold';
import { Stage } from './support/stage.js';

export interface ShippingJob {
  readonly order: string;
  readonly ticket: string;
}

const stage = Stage.fromParent();

async function pack({ signal }: Hold): Promise<void> {
  await sleep(200); // The warehouse.
  signal.throwIfAborted();
  await stage.redis.rpush('steps', 'shipped');
}

async function ship({ id, data: { order, ticket } }: Job<ShippingJob>): Promise<void> {
  try {
    await stage.client.getLock(`order:${order}`).withLock(pack, { ticket, note: `job ${id}` });
  } catch (error) {
    // A ticket is good for one claim, so no retry could succeed.
    const isSpent = error instanceof LeaseholdError && error.code === 'LOCK_LOST';
    throw isSpent ? new UnrecoverableError(error.code) : error;
  }
}

const worker = new Worker('shipping', ship, {
  connection: { url: stage.url },
  prefix: `${stage.prefix}bull`,
});

const stop = (): void => void worker.close().finally(() => stage.close());
if (process.connected) process.once('disconnect', stop);
else stop();
