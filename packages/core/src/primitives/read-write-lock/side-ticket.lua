-- What tickets.lua needs of either side. The second key is writeLease.
-- @include readwrite.lua

local function isWriter(field)
  return string.sub(field, -6) == ':write'
end

local function holds(keys, prefix, field)
  if not isWriter(field) then
    return readCount(keys[1], prefix, field) > 0
  end
  local recorded, left = recordedWriter(keys)
  return owns(keys[1], field) and not (recorded and left < 0)
end

local function move(keys, prefix, from, to, ttl)
  if isWriter(from) then
    call('hset', keys[1], to, '1')
    if from ~= to then
      call('hdel', keys[1], from)
    end
    prolong(keys[1], ttl)
    recordWriter(keys, to, tonumber(ttl))
  elseif from == to then
    call('del', timeoutKey(prefix, to, 1))
    addReader(keys, prefix, to, ttl)
  else
    addReader(keys, prefix, to, ttl)
    dropReader(keys[1], prefix, from)
  end
  refit(keys, prefix, not isWriter(from) and tonumber(ttl))
  return WAKE_ALL
end

-- The writer's own read hold may have been on its way when the writer was handed off.
local function checkAlone(keys, prefix, field)
  if isWriter(field) and longestRead(keys[1], prefix, FEW) ~= NONE then
    error('ERR a writer that also reads cannot be handed off', 0)
  end
end

local function tokenFor()
  return 0
end
