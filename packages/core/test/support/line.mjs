// The waiting line as docs/data-format.md describes it.
import { until } from '@leasehold/testkit';

export const lineKey = ({ name }, kind = 'lock') => `leasehold_waiting:{${name}}:${kind}`;

/** Its places from the front. */
export async function placesIn(fixture, kind) {
  const entries = await fixture.redis.zrangebyscore(
    lineKey(fixture, kind),
    1,
    '+inf',
    'WITHSCORES',
  );
  return entries.flatMap((entry, index) => {
    if (index % 2 === 1) return [];
    const [client, owner, size, lease] = entry.split(' ');
    return { client, owner, size: Number(size), lease: Number(lease), arrival: entries[index + 1] };
  });
}

export const untilInLine = (fixture, count, kind) =>
  until(async () => (await placesIn(fixture, kind)).length === count);

/** Puts a place at the front whose client, `absent`, never comes for its turn. */
export function addAbsentWaiter(fixture, { kind, order = 'strict', life = 60_000 } = {}) {
  const key = lineKey(fixture, kind);
  const entries = [1, `absent absent:1 1 2000 ${order}`, -(Date.now() + life), 'absent'];
  return fixture.redis
    .multi()
    .zadd(key, ...entries)
    .pexpire(key, 60_000)
    .exec();
}
