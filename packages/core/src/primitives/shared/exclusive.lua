-- A lock's hash with one holder at a time, as the resource of a waiting line.
-- @include hash.lua
-- @include ../../line/line.lua

local function openExclusive(lock, channel)
  local resource = { channel = channel }
  local ttl

  function resource.room(owner)
    ttl = call('pttl', lock)
    if ttl == -2 then
      return 1
    end
    local isHolder = owner and redis.pcall('hexists', lock, owner)
    if ttl == -1 or failed(isHolder) then
      conflict()
    end
    return 0, isHolder == 1
  end

  function resource.pause()
    return ttl + 1
  end

  function resource.take(owner, lease)
    take(lock, owner, lease)
  end

  function resource.renew(_, lease)
    prolong(lock, lease)
  end

  function resource.release(owner)
    return call('hdel', lock, owner) == 1
  end

  function resource.announce()
    return publish(channel, '0')
  end

  return resource
end
