-- What tickets.lua needs of a mutex. Needs mutex.lua and places.lua. The second key is the fencing
-- token's, the fourth is the fair lock's queue, and the prefix is that of its waiters' channels.

local function holds(keys, _, field)
  return owns(keys[1], field)
end

local function move(keys, turns, from, to, ttl)
  call('pexpire', keys[1], ttl)
  call('hset', keys[1], to, '1')
  if from ~= to then
    call('hdel', keys[1], from)
  end
  -- One that has only just come to the front of the queue does not listen on the lock's channel.
  local first = endsUnnoticed(ttl) and front({ queue = keys[4] })
  if first then
    publish(turns .. listenerOf(first), '0')
  end
  return '0'
end

local function checkAlone() end

-- `tokenTtl` is empty for a lock that is not fenced.
local function tokenFor(keys, tokenTtl)
  return tokenTtl == '' and 0 or drawToken(keys[2], tokenTtl)
end
