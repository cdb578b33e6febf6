-- The count-down latch.
--
-- Keys  the count; the round, which names the request that set it; and for an action that changes
--       them, a receipt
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
function actions.pass(keys, awaited)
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
function actions.trySet(keys, channel, count, round)
  return once(keys[3], function()
    if readCounter(keys[1]) then
      return 0
    end
    if count ~= '0' then
      call('set', keys[1], count)
      call('set', keys[2], round, 'px', ROUND_TTL)
      publish(channel, CHANGED)
    end
    return 1
  end)
end

-- Result: 0.
function actions.countDown(keys, channel)
  return once(keys[3], function()
    local count = readCounter(keys[1])
    if count and count > 1 then
      call('decr', keys[1])
    elseif count then
      open(keys, channel)
    end
    return 0
  end)
end

-- Result: 1 if there was a latch, else 0.
function actions.delete(keys, channel)
  return once(keys[3], function()
    if not readCounter(keys[1]) then
      return 0
    end
    open(keys, channel)
    return 1
  end)
end

-- Result: the count.
function actions.count(keys)
  return math.max(readCounter(keys[1]) or 0, 0)
end

-- Result: as PTTL.
function actions.lifeLeft(keys)
  return lifeOf(keys[1])
end

-- Result: 1 if there is a latch, else 0.
function actions.expire(keys, channel, ttl)
  return once(keys[3], function()
    if not readCounter(keys[1]) then
      return 0
    end
    call('pexpire', keys[1], ttl)
    call('pexpire', keys[2], digits(math.min(tonumber(ttl), tonumber(ROUND_TTL))))
    -- An expiry publishes nothing, so waiters have to learn when it is due.
    publish(channel, CHANGED)
    return 1
  end)
end

-- Result: 1 if the latch had a TTL, else 0.
function actions.persist(keys)
  return once(keys[3], function()
    if lifeOf(keys[1]) < 0 then
      return 0
    end
    call('pexpire', keys[2], ROUND_TTL)
    return call('persist', keys[1])
  end)
end
