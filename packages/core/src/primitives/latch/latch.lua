-- The count-down latch.
--
-- Keys  the count, and the round, which names the request that set it
-- Every action takes the channel first.
-- @include ../shared/counter.lua

-- Java's waiters wake on the first alone, so a deletion sends that too.
local OPENED, CHANGED = '0', '1'
-- The round matters only until the waiters of the one before have looked.
local ROUND_TTL = '3600000'

local function open(keys, channel)
  call('del', keys[1], keys[2])
  publish(channel, OPENED)
end

-- A latch can open and be set again before a waiter looks, which then finds a new round.
-- Result: an attempt result, and with a refusal, the round to pass as `awaited` from then on.
function actions.pass(keys, _, awaited)
  if (readCounter(keys[1]) or 0) <= 0 then
    return 0
  end
  local round = call('get', keys[2])
  if round and awaited and round ~= awaited then
    return 0
  end
  local ttl = call('pttl', keys[1])
  return { ttl >= 0 and ttl < LONGEST_SLEEP and busyFor(ttl) or -LONGEST_SLEEP, round or '' }
end

-- Result: 1 if there was no latch, else 0.
function once.trySet(keys, channel, count, round)
  if readCounter(keys[1]) then
    return 0
  end
  if count ~= '0' then
    call('set', keys[1], count)
    call('set', keys[2], round, 'px', ROUND_TTL)
    publish(channel, CHANGED)
  end
  return 1
end

-- Result: 0.
function once.countDown(keys, channel)
  local count = readCounter(keys[1])
  if count and count > 1 then
    call('decr', keys[1])
  elseif count then
    open(keys, channel)
  end
  return 0
end

-- Result: 1 if there was a latch, else 0.
function once.delete(keys, channel)
  if not readCounter(keys[1]) then
    return 0
  end
  open(keys, channel)
  return 1
end

-- Result: the count.
function actions.count(keys)
  return math.max(readCounter(keys[1]) or 0, 0)
end

-- Result: 1 if there is a latch, else 0.
function once.expire(keys, channel, ttl)
  if not readCounter(keys[1]) then
    return 0
  end
  call('pexpire', keys[1], ttl)
  call('pexpire', keys[2], digits(math.min(tonumber(ttl), tonumber(ROUND_TTL))))
  -- An expiry publishes nothing, so waiters have to learn when it is due.
  publish(channel, CHANGED)
  return 1
end

-- Result: 1 if the latch had a TTL, else 0.
function once.persist(keys)
  if lifeOf(keys[1]) < 0 then
    return 0
  end
  call('pexpire', keys[2], ROUND_TTL)
  return call('persist', keys[1])
end
