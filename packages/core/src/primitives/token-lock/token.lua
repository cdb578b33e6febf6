-- The token lock: a string that holds the token, as SET NX PX clients write it.
--
-- Keys  lock, then taker, which names the attempt that set it. Callers may choose their tokens, so
--       the token alone cannot tell a resend from a second caller.

local function wasSetBy(keys, token, attempt)
  return call('get', keys[2]) == attempt and call('get', keys[1]) == token
end

local function isHeldBy(keys, token)
  local holder = call('get', keys[1])
  if holder and call('pttl', keys[1]) == -1 then
    conflict()
  end
  return holder == token
end

local function store(keys, token, attempt, lease)
  call('set', keys[2], attempt, 'px', lease)
  call('set', keys[1], token, 'px', lease)
end

-- Says whether the token holds the lock. Inspection knows a token lock by its two TTLs being in step.
local function prolongFor(keys, token, lease)
  if not isHeldBy(keys, token) then
    return false
  end
  prolong(keys[2], lease)
  prolong(keys[1], lease)
  return true
end

local function free(keys, channel)
  call('del', keys[1], keys[2])
  publish(channel, '0')
  return 1
end

-- Result: an attempt result.
function actions.acquire(keys, token, attempt, lease)
  local ttl = call('pttl', keys[1])
  if ttl == -2 then
    store(keys, token, attempt, lease)
    return 0
  end
  if ttl == -1 or failed(redis.pcall('get', keys[1])) then
    conflict()
  end
  return wasSetBy(keys, token, attempt) and 0 or busyFor(ttl)
end

-- Takes back what one attempt won. Result: 1 if it had won, else 0.
function actions.undo(keys, token, attempt, channel)
  return wasSetBy(keys, token, attempt) and free(keys, channel) or 0
end

-- Result: 1 if the token held the lock, else 0.
function once.release(keys, token, channel)
  return isHeldBy(keys, token) and free(keys, channel) or 0
end

-- Result: 1 if the token holds the lock, else 0.
function once.extend(keys, token, lease)
  return prolongFor(keys, token, lease) and 1 or 0
end
