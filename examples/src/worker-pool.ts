// Three services share one limit: at most four jobs run at a time, whichever service has them.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from 'leasehold';
import { runExample } from './support/stage.js';

const LIMIT = 4;
const SERVICES = 3;
const JOBS_EACH = 8;

runExample(async (stage) => {
  const { client, redis } = stage;
  let mostAtOnce = 0;

  async function runJob(signal: AbortSignal): Promise<void> {
    mostAtOnce = Math.max(mostAtOnce, await redis.incr('running'));
    try {
      // The signal stops the job if its permit is lost.
      await sleep(100, undefined, { signal });
    } finally {
      await redis.decr('running');
    }
  }

  async function runService(service: Client): Promise<void> {
    const pool = service.getPermitExpirableSemaphore('pool');
    // Every service says this at start-up, and the first one counts.
    await pool.trySetPermits(LIMIT);
    const jobs = Array.from({ length: JOBS_EACH }, async () => {
      // No lease: the permit is renewed while the job runs, and comes back if the process dies.
      await pool.withPermit(({ signal }) => runJob(signal));
      await service.getCountDownLatch('jobs-left').countDown();
    });
    await Promise.all(jobs);
  }

  // The coordinator knows nothing of the services. It only waits for the count to reach zero.
  async function coordinate(): Promise<void> {
    await client.getCountDownLatch('jobs-left').await();
    console.log(`${SERVICES * JOBS_EACH} jobs done by ${SERVICES} services`);
    console.log(`Most at once: ${mostAtOnce}, of ${LIMIT} allowed`);
    const free = await client.getPermitExpirableSemaphore('pool').availablePermits();
    console.log(`Permits free: ${free}`);
  }

  await client.getCountDownLatch('jobs-left').trySetCount(SERVICES * JOBS_EACH);
  const services = Array.from({ length: SERVICES }, () => runService(stage.newClient()));
  await Promise.all([coordinate(), ...services]);
});
