-- The counting semaphore.
--
-- Keys  the counter of free permits, and for an action that changes it, a receipt. The receipt of
--       an attempt holds how many permits it took, or 0 once it has been undone.
-- @include ../shared/counter.lua
-- @include ../../line/line.lua

-- A full Redis refuses a script only at its first write, and never a delete. Permits that could not
-- be given back would be gone for good.
local function admitWhenFull(receipt)
  call('del', receipt)
end

local function take(keys, permits)
  call('set', keys[2], digits(permits), 'px', RECEIPT_TTL)
  return addFree(keys[1], -permits)
end

-- A permit has no lease that would bring it back from a dead waiter, so none is granted directly.
-- `free` is the counter's value, if that is known.
local function openSemaphore(keys, _, channel, free)
  local semaphore = { channel = channel }

  function semaphore.room(owner)
    free = not owner and free or readCounter(keys[1])
    -- A receipt that has been undone counts too, which stops a late copy. Its sender has a new owner.
    return free and math.max(free, 0) or UNSIZED, owner and call('exists', keys[2]) == 1
  end

  function semaphore.pause()
    return LONGEST_SLEEP
  end

  function semaphore.take(_, _, permits)
    free = take(keys, permits)
  end

  function semaphore.renew() end

  function semaphore.announce()
    return publish(channel, digits(math.max(free or 0, 0)))
  end

  return semaphore
end

defineLineActions(openSemaphore)

-- An attempt that is never refused. Result: how many permits it took.
function actions.drain(keys)
  local free = readCounter(keys[1]) or 0
  local earlier = call('get', keys[2])
  if earlier then
    return tonumber(earlier)
  end
  if free <= 0 then
    call('set', keys[2], '0', 'px', RECEIPT_TTL)
    return 0
  end
  take(keys, free)
  return free
end

-- Gives back what an attempt took, and stops any copy of it that comes later. Result: 0.
function actions.undo(keys, channel)
  local exists = readCounter(keys[1])
  local taken = tonumber(call('get', keys[2]) or '0')
  -- Not for nothing, or every attempt that a full Redis refuses would add a key to it.
  if taken > 0 then
    admitWhenFull(keys[2])
  end
  call('set', keys[2], '0', 'px', RECEIPT_TTL)
  if exists and taken > 0 then
    addFree(keys[1], taken, channel)
  end
  return 0
end

-- Adds `change` permits, unless `condition` is 'ifExists' and there is no semaphore.
-- Result: as for `releaseInLine`.
function once.add(keys, key, window, change, isMember, channel, condition)
  if condition == 'ifExists' and not readCounter(keys[1]) then
    return NOT_HELD
  elseif change == '0' then
    readCounter(keys[1])
    return 0
  end
  local free = redis.pcall('incrby', keys[1], change)
  if failed(free) then
    -- The key is no counter, which this reports, or Redis is full.
    readCounter(keys[1])
    admitWhenFull(keys[2])
    free = addFree(keys[1], tonumber(change))
  end
  local hasMadeRoom = tonumber(change) > 0 and free > 0
  return hasMadeRoom and passOn(newLine(openSemaphore(keys, nil, channel, free), key, window), isMember == '1') or 0
end

-- Result: 1 if there was no semaphore, else 0.
function once.trySet(keys, channel, permits, ttl)
  if readCounter(keys[1]) then
    return 0
  end
  addFree(keys[1], tonumber(permits), channel)
  limitLife(keys[1], ttl)
  return 1
end

-- Result: the free permits.
function actions.available(keys)
  return readCounter(keys[1]) or 0
end

-- Result: 1 if there is a semaphore, else 0.
function once.expire(keys, _, ttl)
  return readCounter(keys[1]) and call('pexpire', keys[1], ttl) or 0
end

-- Result: 1 if the semaphore had a TTL, else 0.
function once.persist(keys)
  return lifeOf(keys[1]) >= 0 and call('persist', keys[1]) or 0
end

-- Result: 1 if there was a semaphore, else 0.
function once.delete(keys)
  return readCounter(keys[1]) and call('del', keys[1]) or 0
end
