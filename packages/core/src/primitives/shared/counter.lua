-- What the semaphores and the latch share: a string that holds an integer.

-- A counter has no lease to wake at, so this bounds the harm of a change that nobody announced.
local LONGEST_SLEEP = 30000

-- The room of a semaphore that does not exist.
local UNSIZED = -1

-- The counter's value, or nil if there is none.
local function readCounter(counter)
  local text = call('get', counter)
  if not text then
    return nil
  end
  local value = string.match(text, '^-?%d+$') and tonumber(text)
  if not value or digits(value) ~= text then
    conflict()
  end
  return value
end

-- The milliseconds that a counter has left, -1 if it has no end, or -2 if there is none.
local function lifeOf(counter)
  return readCounter(counter) and call('pttl', counter) or -2
end

-- Result: as PTTL.
function actions.lifeLeft(keys)
  return lifeOf(keys[1])
end

-- Gives a counter that has just been set its life, unless that is 0.
local function limitLife(counter, ttl)
  if ttl ~= '0' then
    call('pexpire', counter, ttl)
  end
end

-- Changes the number of free permits. With a `channel`, it tells waiters if there are any. Taking and
-- giving back use one command: an ACL that allowed only the second would mint permits by undoing a
-- half-run attempt.
local function addFree(counter, change, channel)
  local free = call('incrby', counter, digits(change))
  if channel and change > 0 and free > 0 then
    publish(channel, digits(free))
  end
  return free
end
