import { createClient, LeaseholdError } from 'leasehold';
import { locks } from '../locks.mjs';

// The shared client was made by instrumentation.js, which is bundled apart from this route.
export async function POST() {
  const [shared, own] = [locks(), createClient({ redis: process.env.REDIS_URL })];
  const error = await shared
    .getLock('a')
    .unlock()
    .catch((thrown) => thrown);
  const group = own.getMultiLock(shared.getLock('a'), own.getLock('b'));
  const depth = await group.withLock(() =>
    group.withLock(() => shared.getLock('a').getHoldCount()),
  );
  await own.close();
  return Response.json({ isKnown: error instanceof LeaseholdError, depth });
}
