// At most three exports at a time for each user, whichever service takes the request. Nothing is set
// up for a user beforehand, and nothing is left of one afterwards.
import { type Client, LeaseholdError } from 'leasehold';
import { runExample } from './support/stage.js';

const EXPORTS_PER_USER = 3;
const REQUESTS = { ada: 8, grace: 2 };

/** Gives the HTTP status. */
async function handleExport(
  service: Client,
  user: string,
  work: () => Promise<void>,
): Promise<number> {
  const limit = service.getPermitExpirableSemaphore(`exports:${user}`, {
    permits: EXPORTS_PER_USER,
  });
  try {
    await limit.withPermit(work, { wait: 0 });
    return 200;
  } catch (error) {
    if (error instanceof LeaseholdError && error.code === 'LOCK_TIMEOUT') return 429;
    throw error;
  }
}

runExample(async (stage) => {
  const services = [stage.client, stage.newClient()];

  for (const [user, count] of Object.entries(REQUESTS)) {
    // Each export lasts until every request has been started or refused, so that they all overlap.
    const undecided = stage.client.getCountDownLatch(`undecided:${user}`);
    await undecided.trySetCount(count);
    const work = async (): Promise<void> => {
      await undecided.countDown();
      await undecided.await();
    };
    const requests = Array.from({ length: count }, async (_, index) => {
      const status = await handleExport(services[index % services.length] as Client, user, work);
      if (status === 429) await undecided.countDown();
      return status;
    });
    const done = (await Promise.all(requests)).filter((status) => status === 200).length;
    console.log(`${user} asked for ${count} exports: ${done} ran, ${count - done} refused`);
  }

  const left = await stage.redis.keys(`*${stage.prefix}exports:*`);
  console.log(`Keys left for these limits: ${left.length}`);
});
