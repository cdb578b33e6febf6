-- Redisson's own queue for a fair lock: a list of owners, and a sorted set of when each lapses. Needs
-- java-holder.lua and turns.lua.
--
-- Its releases wake the head of that list alone, and its waiters let the head go first. So while Java
-- holds the lock, one place at the head stands for all of our waiters, and the sides take turns.
-- Where those keys are out of reach the lock still excludes, and our first waiter looks on each tick.

local OUR_PLACE = 'leasehold'
-- Java's waiters sleep until the place before theirs lapses, and some versions then sleep without
-- limit if it has not. So it covers a watchdog's lease, which is what Java loses if we die waiting.
local LONGEST_COVER = 30000
-- Taking the lock publishes nothing, so while it is on offer to Java we look after this long, then
-- ever less often.
local GLANCE = 2

local function javaKey(purpose, channel)
  return 'redisson_lock_' .. purpose .. string.match(channel, ':.*')
end

-- Whether neither side has a queue, in one call where that is allowed.
local function isUnqueued(queue, channel)
  local count = redis.pcall('exists', queue, javaKey('queue', channel))
  return (failed(count) and call('exists', queue) or count) == 0
end

-- Finds the channel of Java's first waiter, which counts as an outsider if it listens.
local function noteJavaQueue(line)
  local list = javaKey('queue', line.channel)
  line.hasJavaQueue = redis.pcall('exists', list) == 1
  for _, owner in ipairs(line.hasJavaQueue and redis.pcall('lrange', list, 0, 1) or {}) do
    if owner ~= OUR_PLACE and not line.javaFront then
      line.javaFront = line.channel .. ':' .. owner
      line.hasOutsiders = (subscribers(line.javaFront) or 0) > 0 or nil
    end
  end
  -- Java's turn was a single hold, so ours is too, however long that took.
  if line.hasJavaQueue and line.closes == TAKEN then
    line.since = line.now
  end
end

-- If the lock is free, or is being kept for less time than Java was told to sleep.
local function wakeJava(line, isKept)
  if line.javaFront and (isKept or call('exists', line.lock) == 0) then
    publish(line.javaFront, '0')
    if line.closes > 0 then
      announce(line, GLANCE)
    end
  end
end

local function glanceWithin(line, pause)
  return pause and line.javaFront and math.min(pause, math.max(GLANCE - 1, 2 * (line.now - line.since))) or pause
end

-- Redisson gives these keys no TTL, so they have one only while the place is alone in them.
local function limitLife(list, lapses, life)
  for _, key in ipairs({ list, lapses }) do
    if life then
      call('pexpire', key, digits(life))
    else
      call('persist', key)
    end
  end
end

-- Redisson fails on a place that is in the list alone, and nothing is written unless LREM is allowed.
local function putPlace(list, lapses, now, life)
  call('lrem', list, 0, OUR_PLACE)
  call('zadd', lapses, digits(now + life), OUR_PLACE)
  local length = redis.pcall('lpush', list, OUR_PLACE)
  if failed(length) then
    return call('zrem', lapses, OUR_PLACE)
  end
  limitLife(list, lapses, length == 1 and life)
end

local function removePlace(list, lapses)
  call('lrem', list, 0, OUR_PLACE)
  call('zrem', lapses, OUR_PLACE)
  limitLife(list, lapses)
end

-- For a waiter at our front, behind a holder with `ttl` left.
local function joinJava(line, ttl)
  if not isAsked and isHeldByJava(line.lock) then
    local life = math.min(ttl, LONGEST_COVER) + GRACE
    pcall(putPlace, javaKey('queue', line.channel), javaKey('timeout', line.channel), line.now, life)
  end
end

local function leaveJava(line)
  if line.hasJavaQueue then
    pcall(removePlace, javaKey('queue', line.channel), javaKey('timeout', line.channel))
  end
end
