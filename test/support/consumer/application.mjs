// An application to bundle. It has no top-level await, which CommonJS output cannot express.
import { createClient, LeaseholdError } from 'leasehold';
import { instrument } from 'leasehold/opentelemetry';

async function main() {
  const [client, rival] = [1, 2].map(() =>
    createClient({ redis: process.argv[2], watchdogTimeout: 1_500 }),
  );
  instrument(client);
  const lock = client.getFencedLock('bundled');
  const wanted = rival.getFencedLock('bundled');

  const hold = await lock.lock();
  const depth = await lock.withLock(() => lock.getHoldCount());
  const refusal = await wanted.lock({ wait: 1 }).catch((error) => error);
  const next = wanted.withLock(({ token }) => token);
  await hold.release();

  const stall = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1_800);
  const tokenRose = (await next) > hold.token;

  console.log(
    JSON.stringify({
      depth,
      refusal: [refusal.name, refusal.code, refusal instanceof LeaseholdError],
      tokenRose,
      stalled: await lock.withLock(stall),
    }),
  );
  await Promise.all([client.close(), rival.close()]);
}

main();
