-- The lock with one holder at a time, as far as it needs no waiting line.
--
-- Keys      lock, and where an action may draw a token, the fenced lock's token key
-- tokenTtl  how long the token key lives, or 0 for ever
-- holder    an owner; or while a swap is unanswered, those that may have the lock, joined by spaces
-- @include ../shared/hash.lua

local function dropHolder(lock, holder)
  local dropped = 0
  for owner in string.gmatch(holder, '%S+') do
    dropped = dropped + call('hdel', lock, owner)
  end
  return dropped > 0
end

-- The greater of the last token plus one and the time in microseconds, so that tokens keep rising
-- after Redis loses its data. 0 for a lock without a token key.
local function drawToken(tokenKey, tokenTtl)
  if not tokenKey then
    return 0
  end
  local last = tonumber(call('get', tokenKey) or '0') or conflict()
  local token = math.max(last + 1, microseconds())
  if tokenTtl == '0' then
    call('set', tokenKey, digits(token))
  else
    call('set', tokenKey, digits(token), 'px', tokenTtl)
  end
  return token
end

-- Result: an attempt result.
function actions.acquire(keys, owner, lease, tokenTtl)
  local lock = keys[1]
  local ttl = leaseLeft(lock)
  if ttl and not owns(lock, owner) then
    return busyFor(ttl)
  end
  local token = drawToken(keys[2], tokenTtl)
  if not ttl then
    take(lock, owner, lease)
  end
  return token
end

-- Sets the hold count, and renews. Result: a new token, 0 or NOT_HELD.
function actions.update(keys, owner, count, lease, tokenTtl)
  if actions.renew(keys, owner, lease) == NOT_HELD then
    return NOT_HELD
  end
  call('hset', keys[1], owner, count)
  return drawToken(keys[2], tokenTtl)
end

-- Frees every level, and says whether it was held. With `keep`, the lock stays taken that much
-- longer. The first write is one that a full Redis allows.
local function free(lock, holder, keep)
  if keep and owns(lock, holder) then
    -- Under another field, so that a late renewal cannot stretch it. The key must not vanish in
    -- between: a migrating slot would not let it come back.
    call('pexpire', lock, keep)
    call('hset', lock, holder .. ':released', '1')
  end
  return dropHolder(lock, holder)
end

-- Result: how many subscribers heard, or NOT_HELD.
function actions.release(keys, holder, channel, keep)
  return free(keys[1], holder, keep) and publish(channel, '0') or NOT_HELD
end

-- Result: 1 if there was a lock, else 0.
function once.forceUnlock(keys, channel, readWriteChannel)
  local isReadWrite = leaseLeft(keys[1]) and owns(keys[1], 'mode')
  if not breakOpen(keys[1]) then
    return 0
  end
  publish(channel, '0')
  if isReadWrite then
    publish(readWriteChannel, '1')
  end
  return 1
end

-- Result: the lease left (-2 if free), 1 if locked, and the owner's hold count.
function actions.describe(keys, owner)
  local ttl = leaseLeft(keys[1])
  if not ttl then
    return { -2, 0, 0 }
  end
  return { ttl, 1, tonumber(call('hget', keys[1], owner) or '0') }
end

-- Result: the last token, or 0.
function actions.lastToken(keys)
  return tonumber(call('get', keys[2]) or '0') or conflict()
end
