// A popular entry is missing from the cache, and 120 requests on three services ask for it at once.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from 'leasehold';
import { runExample } from './support/stage.js';

const SERVICES = 3;
const REQUESTS_EACH = 40;

runExample(async (stage) => {
  const { redis } = stage;
  const services = Array.from({ length: SERVICES }, () => stage.newClient());
  let queries = 0;

  async function queryAndCache(key: string, signal?: AbortSignal): Promise<string> {
    const page = `page ${++queries}`;
    await sleep(200, undefined, { signal });
    await redis.set(key, page, 'EX', 60);
    return page;
  }

  async function plain(key: string): Promise<string> {
    return (await redis.get(key)) ?? queryAndCache(key);
  }

  async function guarded(key: string, service: Client): Promise<string> {
    const cached = await redis.get(key);
    if (cached !== null) return cached;
    return service.getSingleFlight(`fill:${key}`).run(
      // A flight may have filled the cache, and ended, since the look above.
      async ({ signal }) => (await redis.get(key)) ?? queryAndCache(key, signal),
      { wait: 20_000 },
    );
  }

  async function stampede(title: string, read: typeof guarded): Promise<void> {
    queries = 0;
    const requests = services.flatMap((service) =>
      Array.from({ length: REQUESTS_EACH }, () => read(`cache:${title}`, service)),
    );
    const pages = await Promise.all(requests);
    const versions = new Set(pages).size;
    console.log(`${title}: requests ${pages.length}, queries ${queries}, versions ${versions}`);
  }

  await stampede('A cache alone', plain);
  await stampede('With single flight', guarded);

  // With `keep`, the flight is itself the cache, and `forget` clears it after a write.
  const flight = stage.client.getSingleFlight('price');
  const readPrice = () => flight.run(() => redis.get('price-in-database'), { keep: 60_000 });
  await redis.set('price-in-database', 10);
  await readPrice();
  await redis.set('price-in-database', 12);
  console.log(`The price is raised to 12, and reads as ${await readPrice()}`);
  await flight.forget();
  console.log(`After forget() it reads as ${await readPrice()}`);
});
