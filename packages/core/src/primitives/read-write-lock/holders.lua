-- Who holds a read-write lock, in Redisson's format.
--
-- The hash has `mode`, a field per reader, and the writer's field, which ends in ":write". A reader's
-- lease is the TTL of its timeout keys, one per level. The hash lasts as long as the longest lease.
--
-- Keys    lock; writeLease, a hash of the writer's field to its expiry, kept once the writer reads
--         too and the lock's TTL is no longer its alone
-- prefix  what every timeout key starts with
-- @include ../shared/hash.lua

-- A lock with more fields than FEW is only sampled, so that no request costs more for its readers.
local FEW = 16
local SAMPLE = 3
local NONE = -1
-- How many lapsed readers one script call clears away, and how many fields it looks at together.
local sweepsLeft = 500
local SWEEP = 100

local function timeoutKey(prefix, reader, level)
  return prefix .. reader .. ':rwlock_timeout:' .. digits(level)
end

local function isReader(field, count)
  if field == 'mode' or string.sub(field, -6) == ':write' then
    return false
  end
  if not looksLikeOwner(field, count) then
    conflict()
  end
  return true
end

-- Removes a reader, and says whether its lease was still running.
local function dropReader(lock, prefix, reader)
  local count = tonumber(call('hget', lock, reader) or '0')
  call('hdel', lock, reader)
  local running = 0
  for level = 1, count do
    running = running + call('del', timeoutKey(prefix, reader, level))
  end
  return running > 0
end

-- The time a reader has left, or NONE. Parallel branches can give one reader thousands of levels,
-- so beyond FEW the lock's TTL serves as an upper bound.
local function readLeft(lock, prefix, reader, count)
  if count > FEW and call('exists', timeoutKey(prefix, reader, 1)) == 1 then
    return call('pttl', lock)
  end
  local left = NONE
  for level = 1, count do
    left = math.max(left, call('pttl', timeoutKey(prefix, reader, level)))
  end
  return left
end

-- The longest lease among up to `size` fields, dropping the readers whose leases have run out.
-- It looks on until it finds one, so NONE means that nobody reads, or nobody `but` that reader.
-- Thousands may have lapsed together, so an action that has done nothing yet says that it `canPause`.
local function longestRead(lock, prefix, size, canPause, but)
  local longest = NONE
  repeat
    local fields = call('hrandfield', lock, size, 'withvalues')
    local lapsed = {}
    for index = 1, #fields, 2 do
      local field, count = fields[index], fields[index + 1]
      if field ~= but and isReader(field, count) then
        local left = readLeft(lock, prefix, field, tonumber(count))
        if left == NONE then
          lapsed[#lapsed + 1] = field
        end
        longest = math.max(longest, left)
      end
    end
    if #lapsed > 0 then
      call('hdel', lock, unpack(lapsed))
      sweepsLeft, size = sweepsLeft - #lapsed, math.min(size * 2, SWEEP)
      if canPause and longest == NONE and sweepsLeft <= 0 then
        unfinished()
      end
    end
  until longest ~= NONE or #lapsed == 0
  return longest
end

-- The writer's field and the time it has left, if that is on record.
local function recordedWriter(keys)
  local record = call('hgetall', keys[2])
  if record[1] and owns(keys[1], record[1]) then
    return record[1], tonumber(record[2]) - milliseconds()
  end
end

local function recordWriter(keys, writer, left)
  call('del', keys[2])
  call('hset', keys[2], writer, digits(milliseconds() + left))
  call('pexpire', keys[2], digits(math.max(call('pttl', keys[1]), left, 1)))
end

local function dropWriter(keys, writer)
  call('hdel', keys[1], writer)
  call('del', keys[2])
  call('hset', keys[1], 'mode', 'read')
end

local function prolongLock(keys, lease)
  prolong(keys[1], lease)
  prolong(keys[2], lease)
end

-- Clears away what has lapsed. Returns nil if the lock is free, or else "read", "write" or "plain"
-- (another kind of lock has the name), and a time for which it stays so unless it is released.
local function currentMode(keys, prefix)
  local lock = keys[1]
  local ttl = leaseLeft(lock)
  if not ttl then
    return nil
  end
  local mode = call('hget', lock, 'mode')
  if mode == 'write' then
    local writer, left = recordedWriter(keys)
    if not writer or left >= 0 then
      return mode, math.min(ttl, left or ttl)
    end
    dropWriter(keys, writer)
  elseif mode ~= 'read' then
    return 'plain', ttl
  end
  local left = longestRead(lock, prefix, SAMPLE, true)
  if left == NONE then
    call('del', lock)
    return nil
  end
  return 'read', left
end

-- After a holder has left, fits the lock's TTL to those that remain. Returns a time that one of
-- them has left, or nil if the lock is now free. `known` is a reader's, which spares a search.
local function refit(keys, prefix, known)
  local lock = keys[1]
  local seesAll = call('hlen', lock) <= FEW
  local left = not seesAll and known or longestRead(lock, prefix, seesAll and FEW or SAMPLE)
  if call('hget', lock, 'mode') == 'write' then
    local _, writeLeft = recordedWriter(keys)
    left = math.max(left, writeLeft or call('pttl', lock))
  end
  if left < 0 then
    call('del', lock, keys[2])
    return nil
  end
  if seesAll then
    call('pexpire', lock, digits(math.max(left, 1)))
    call('pexpire', keys[2], digits(math.max(left, 1)))
  end
  return left
end
