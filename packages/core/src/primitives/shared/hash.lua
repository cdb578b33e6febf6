-- What every lock shares: a hash of owner to hold count, whose TTL is the lease.

-- Redis serves nobody else while a script goes through a hash, so none does if it has more fields.
local CROWD = 500

-- The milliseconds left on a lock, or nil if it is free.
local function leaseLeft(lock)
  local ttl = call('pttl', lock)
  if ttl == -2 then
    return nil
  end
  if ttl == -1 or failed(redis.pcall('hlen', lock)) then
    conflict()
  end
  return ttl
end

local function owns(lock, owner)
  return call('hexists', lock, owner) == 1
end

-- `holder` is an owner, or several joined by spaces.
local function holdsAny(lock, holder)
  for owner in string.gmatch(holder, '%S+') do
    if owns(lock, owner) then
      return true
    end
  end
  return false
end

-- Result: 0 or NOT_HELD.
function actions.renew(keys, holder, lease)
  if not holdsAny(keys[1], holder) then
    return NOT_HELD
  end
  prolong(keys[1], lease)
  return 0
end

-- Takes a free lock. Scripts do not roll back, and a lock without a TTL would never end.
local function take(lock, owner, lease, mode)
  if mode then
    call('hset', lock, owner, '1', 'mode', mode)
  else
    call('hset', lock, owner, '1')
  end
  local expiry = redis.pcall('pexpire', lock, lease)
  if failed(expiry) then
    call('hdel', lock, owner, 'mode')
    error(expiry.err, 0)
  end
end

local function looksLikeOwner(field, count)
  return string.find(field, ':', 1, true) and string.match(count, '^%d+$')
end

-- Deletes a lock whoever holds it, and says whether there was one. An application's hash can have
-- a TTL too, so every field must look like a lock's, or with a crowd of readers, a large sample.
local function breakOpen(lock)
  if not leaseLeft(lock) then
    return false
  end
  local isCrowded = call('hlen', lock) > CROWD and call('hget', lock, 'mode') == 'read'
  for _, field in ipairs(isCrowded and call('hrandfield', lock, CROWD) or call('hkeys', lock)) do
    if field ~= 'mode' and not looksLikeOwner(field, call('hget', lock, field)) then
      conflict()
    end
  end
  call('del', lock)
  return true
end
