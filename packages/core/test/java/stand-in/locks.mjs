import { setTimeout as sleep } from 'node:timers/promises';
import { redis, script, waitOn } from './connection.mjs';

// Nothing is renewed, and no hold re-entered. The lease outlasts a test, so only a message wakes.
const LEASE = 30_000;
const FAIR_PATIENCE = 300_000;
const MULTI_PATIENCE_EACH = 1_500;

const TAKE = `call('hset', name, ARGV[1], 1) call('pexpire', name, ${LEASE})`;
const UNLESS_FREE = `if call('exists', name) == 1 then return call('pttl', name) end`;
const MUST_HOLD = `assert(call('hdel', name, ARGV[1]) == 1, 'not held')`;

const oneOrAll = (message, room) => (message === 0 ? 1 : room.sleepers.length);

function hashLock(channel, attempt, give) {
  return {
    take: (deadline) => waitOn(channel, oneOrAll, attempt, deadline),
    try: async () => (await attempt()) === null,
    give,
  };
}

const takePlain = script(`${UNLESS_FREE} ${TAKE} if ARGV[2] then call('incr', ARGV[2]) end`);
const givePlain = script(`${MUST_HOLD} call('del', name) call('publish', ARGV[2], 0)`);

export function lock(name, owner, ...tokenKey) {
  const channel = `redisson_lock__channel:{${name}}`;
  return {
    ...hashLock(
      channel,
      () => takePlain(name, owner, ...tokenKey),
      () => givePlain(name, owner, channel),
    ),
    force: () => redis.multi().del(name).publish(channel, 0).exec(),
  };
}

export function fenced(name, owner) {
  const key = `redisson_lock_token:{${name}}`;
  return { ...lock(name, owner, key), token: () => redis.get(key) };
}

export function spin(name, owner) {
  const plain = lock(name, owner);
  return {
    try: plain.try,
    async take() {
      for (let pause = 1; !(await plain.try()); pause = Math.min(2 * pause, 128))
        await sleep(pause);
    },
    give: () => redis.hdel(name, owner),
  };
}

// A place with no timeout is an error, as it is in Redisson 3.
const FAIR_HEAD = `
  local list, timeouts = 'redisson_lock_queue:{' .. name .. '}', 'redisson_lock_timeout:{' .. name .. '}'
  local now, head = tonumber(ARGV[2]), call('lindex', list, 0)
  while head and call('zscore', timeouts, head) - now <= 0 do
    call('zrem', timeouts, call('lpop', list))
    head = call('lindex', list, 0)
  end`;
// As in Redisson 4, a waiter sleeps for the lock's TTL, and so not at all while the lock is free.
const takeFair = script(`${FAIR_HEAD}
  local patience = ARGV[3] or ${FAIR_PATIENCE}
  if call('exists', name) == 0 and (head or ARGV[1]) == ARGV[1] then
    call('lpop', list)
    call('zrem', timeouts, ARGV[1])
    for _, waiter in ipairs(call('lrange', list, 0, -1)) do
      call('zincrby', timeouts, -patience, waiter)
    end
    ${TAKE}
    return
  elseif ARGV[3] and not call('zscore', timeouts, ARGV[1]) then
    local due = head and call('zscore', timeouts, call('lindex', list, -1)) or now + call('pttl', name)
    call('zadd', timeouts, due + patience, ARGV[1])
    call('rpush', list, ARGV[1])
  end
  return math.max(0, call('pttl', name))`);
const giveFair = script(`${FAIR_HEAD} ${MUST_HOLD}
  if head then call('publish', ARGV[3] .. head, 0) end`);

export function fair(name, owner) {
  const stem = `redisson_lock__channel:{${name}}:`;
  const queue = (patience, deadline) =>
    waitOn(stem + owner, oneOrAll, () => takeFair(name, owner, Date.now(), patience), deadline);
  return {
    take: () => queue(FAIR_PATIENCE),
    try: async () => (await takeFair(name, owner, Date.now())) === null,
    async tryFor(wait) {
      if (await queue(wait, Date.now() + Number(wait))) return true;
      // A waiter that gives up tells nobody.
      await redis
        .multi()
        .lrem(`redisson_lock_queue:{${name}}`, 0, owner)
        .zrem(`redisson_lock_timeout:{${name}}`, owner)
        .exec();
      return false;
    },
    give: () => giveFair(name, owner, Date.now(), stem),
  };
}

const READER = `local function timeoutOf(owner) return '{' .. name .. '}:' .. owner .. ':rwlock_timeout:1' end`;
const takeRead = script(`${READER}
  if call('hget', name, 'mode') == 'write' and call('hexists', name, ARGV[1] .. ':write') == 0 then
    return call('pttl', name)
  end
  call('hsetnx', name, 'mode', 'read')
  call('set', timeoutOf(ARGV[1]), 1, 'px', ${LEASE})
  ${TAKE}`);
const giveRead = script(`${READER} ${MUST_HOLD}
  call('del', timeoutOf(ARGV[1]))
  local longest = 0
  for _, field in ipairs(call('hkeys', name)) do
    longest = math.max(longest, call('pttl', timeoutOf(field)))
  end
  if longest > 0 then return call('pexpire', name, longest) end
  call('del', name)
  call('publish', ARGV[2], 0)`);
const takeWrite = script(`${UNLESS_FREE} call('hset', name, 'mode', 'write') ${TAKE}`);
// A downgrade publishes nothing.
const giveWrite = script(`${MUST_HOLD}
  if call('hlen', name) > 1 then return call('hset', name, 'mode', 'read') end
  call('del', name)
  call('publish', ARGV[2], 1)`);

function side(name, field, take, give) {
  const channel = `redisson_rwlock:{${name}}`;
  return hashLock(
    channel,
    () => take(name, field),
    () => give(name, field, channel),
  );
}

export const read = (name, owner) => side(name, owner, takeRead, giveRead);
export const write = (name, owner) => side(name, `${owner}:write`, takeWrite, giveWrite);

/** Takes its members in the order given, and keeps them until its patience is over. */
export function multi(names, owner) {
  const members = names.split(',').map((name) => lock(name, owner));
  const giveAll = (held) => Promise.all(held.map((member) => member.give()));
  async function pass(take) {
    for (const [index, member] of members.entries()) {
      if (!(await take(member))) return giveAll(members.slice(0, index)).then(() => false);
    }
    return true;
  }
  return {
    try: () => pass((member) => member.try()),
    async take() {
      for (let isHeld = false; !isHeld;) {
        const deadline = Date.now() + MULTI_PATIENCE_EACH * members.length;
        isHeld = await pass((member) => member.take(deadline));
      }
    },
    give: () => giveAll(members),
  };
}
