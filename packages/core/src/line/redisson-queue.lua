-- Fits a fair lock's line to Redisson's own queue: a list of owners, and a sorted set of when each lapses.
--
-- Java's releases wake only the head of that list, and its waiters let the head go first. So while
-- Java holds the lock, one entry at the head stands for all of our waiters, and the sides take turns.
-- Where those keys are out of reach the lock still excludes, and our waiters look on each tick.
-- @include java-holder.lua

local OUR_ENTRY = 'leasehold'
-- Java's waiters cannot pass the entry, so if we die it must lapse this soon after we were due to attempt.
local ENTRY_GRACE = 1000

-- Redisson gives its keys no TTL, so they have one only while our entry is alone in them. It is long,
-- because a Java waiter that joins them before our next attempt would be lost with them.
local function limitQueueLife(queue, isAlone)
  for _, key in ipairs({ queue.list, queue.lapses }) do
    if isAlone then
      call('pexpire', key, RECEIPT_TTL)
    else
      call('persist', key)
    end
  end
end

-- Redisson fails on an entry that is in the list alone, so nothing is written unless LREM is allowed.
local function putEntry(queue, life, firstJavaWaiter)
  local lapse, formerLapse = milliseconds() + life, call('zscore', queue.lapses, OUR_ENTRY)
  call('lrem', queue.list, 0, OUR_ENTRY)
  call('zadd', queue.lapses, digits(lapse), OUR_ENTRY)
  local length = redis.pcall('lpush', queue.list, OUR_ENTRY)
  if failed(length) then
    return call('zrem', queue.lapses, OUR_ENTRY)
  end
  limitQueueLife(queue, length == 1)
  -- Redisson 3 works out from its own lapse when the entry before it ends, and sleeps without limit
  -- once that time has passed. If we died then, nothing would wake it.
  local theirLapse = formerLapse and firstJavaWaiter and call('zscore', queue.lapses, firstJavaWaiter)
  if theirLapse then
    call('zadd', queue.lapses, 'xx', digits(theirLapse + lapse - formerLapse), firstJavaWaiter)
  end
end

local function removeEntry(queue)
  call('lrem', queue.list, 0, OUR_ENTRY)
  call('zrem', queue.lapses, OUR_ENTRY)
  limitQueueLife(queue)
end

-- Adds what line.lua asks of a resource whose outsiders have a queue of their own.
local function withRedissonQueue(resource, lock)
  local name = string.match(resource.channel, ':.*')
  local queue = { list = 'redisson_lock_queue' .. name, lapses = 'redisson_lock_timeout' .. name }
  local announce, take = resource.announce, resource.take
  local head

  local function readHead()
    head = head or redis.pcall('lrange', queue.list, 0, 1)
    return head
  end

  function resource.firstOutsider()
    return readHead()[head[1] == OUR_ENTRY and 2 or 1]
  end

  function resource.onFirstWaiting(pause)
    if not isAsked and isHeldByJava(lock) then
      pcall(putEntry, queue, pause + ENTRY_GRACE, resource.firstOutsider())
    end
  end

  local function leaveQueue()
    local hadEntry = readHead()[1] == OUR_ENTRY
    if hadEntry then
      pcall(removeEntry, queue)
      table.remove(head, 1)
    end
    return hadEntry
  end

  function resource.wakeFirstOutsider()
    local first = resource.firstOutsider()
    return first and publish(resource.channel .. ':' .. first, '0') or 0
  end

  -- Java's release may have woken our entry, and no waiter of its own.
  function resource.onNobodyWaiting()
    if leaveQueue() then
      resource.wakeFirstOutsider()
    end
  end

  function resource.take(owner, lease)
    take(owner, lease)
    leaveQueue()
  end

  function resource.announce()
    return announce() + resource.wakeFirstOutsider()
  end

  return resource
end
