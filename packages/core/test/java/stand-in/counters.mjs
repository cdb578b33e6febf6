import { randomBytes } from 'node:crypto';
import { redis, script, waitOn } from './connection.mjs';

const NEVER = '922337203685477';

const asManyAsFreed = (message, room) => Math.min(message, room.visitors);

const takePermit = script(`
  if tonumber(call('get', name) or 0) < 1 then return -1 end
  call('decr', name)
  if ARGV[1] then call('zadd', '{' .. name .. '}:timeout', '${NEVER}', ARGV[1]) end`);
const givePermit = script(`
  assert(not ARGV[1] or call('zrem', '{' .. name .. '}:timeout', ARGV[1]) == 1, 'not held')
  call('publish', 'redisson_sc:{' .. name .. '}', call('incr', name))`);

export function semaphore(name, _owner, ...id) {
  const attempt = () => takePermit(name, ...id);
  return {
    take: () => waitOn(`redisson_sc:{${name}}`, asManyAsFreed, attempt),
    try: async () => (await attempt()) === null,
    give: () => givePermit(name),
  };
}

export function permits(name, owner) {
  return {
    async take() {
      const id = randomBytes(16);
      await semaphore(name, owner, id).take();
      return id.toString('hex');
    },
    try: () => semaphore(name, owner, randomBytes(16)).try(),
    give: (id) => givePermit(name, Buffer.from(id, 'hex')),
  };
}

const countDown = script(`
  if call('decr', name) > 0 then return end
  call('del', name)
  call('publish', ARGV[1], 0)`);

export function latch(name) {
  const channel = `redisson_countdownlatch__channel__{${name}}`;
  const allAtZero = (message, room) => (message === 0 ? room.visitors : 0);
  return {
    await: () => waitOn(channel, allAtZero, async () => ((await redis.get(name)) > 0 ? -1 : null)),
    countDown: () => countDown(name, channel),
    delete: () => redis.multi().del(name).publish(channel, 1).exec(),
  };
}
