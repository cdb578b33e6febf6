-- What tickets.lua needs of a mutex. The second key is the fencing token's.
-- @include mutex.lua

local function holds(keys, _, field)
  return owns(keys[1], field)
end

local function move(keys, _, from, to, ttl)
  call('pexpire', keys[1], ttl)
  call('hset', keys[1], to, '1')
  if from ~= to then
    call('hdel', keys[1], from)
  end
  return '0'
end

local function checkAlone() end

-- `tokenTtl` is empty for a lock that is not fenced.
local function tokenFor(keys, tokenTtl)
  return tokenTtl == '' and 0 or drawToken(keys[2], tokenTtl)
end
