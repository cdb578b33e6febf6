-- Looks at locks of every kind without changing them.
-- @include ../line/places.lua

local UUID = '%x+%-%x+%-%x+%-%x+%-%x+'
-- Reading the whole of a larger hash in one call would stall Redis.
local FIELDS_PER_PAGE = 250
local MOST_LEVELS_READ = 1000
local MOST_PERMITS_READ = 1000
-- The end that Java gives a permit with no lease.
local NEVER = 922337203685477
-- A token lock and its taker are given the same TTL in one step.
local TAKER_TOLERANCE = 10

-- Java and Leasehold number their threads; node-redisson gives each a UUID.
local function isOwner(field)
  local owner = string.gsub(string.gsub(field, ':write$', ''), ':released$', '')
  return string.find(owner, '^' .. UUID .. ':%-?%d+$') or string.find(owner, '^' .. UUID .. ':' .. UUID .. '$')
end

local function isLockField(field, value)
  if field == 'mode' then
    return value == 'read' or value == 'write'
  end
  return isOwner(field) and string.find(value, '^%d+$')
end

-- The fields and values of a hash, or nil if the key is anything but a lock's hash. Of a large one,
-- it gives the page at `cursor`, and the cursor of the next.
local function lockFields(lock, cursor)
  local size = redis.pcall('hlen', lock)
  if failed(size) then
    if not string.find(size.err, 'WRONGTYPE') then
      error(size.err, 0)
    end
    return nil
  end
  if size > FIELDS_PER_PAGE or cursor then
    local page = call('hscan', lock, cursor or '0', 'count', FIELDS_PER_PAGE)
    for index = 1, #page[2], 2 do
      if not isLockField(page[2][index], page[2][index + 1]) then
        return nil
      end
    end
    return page[2], page[1]
  end
  local fields, owners = {}, 0
  for _, field in ipairs(call('hkeys', lock)) do
    local value = call('hget', lock, field)
    if not isLockField(field, value) then
      return nil
    end
    owners = owners + (field == 'mode' and 0 or 1)
    fields[#fields + 1] = field
    fields[#fields + 1] = value
  end
  return owners > 0 and fields or nil
end

-- The same for a token lock. Without its taker, a string with a TTL could be anyone's cache entry.
local function tokenFields(taker, ttl)
  local owner = call('get', taker)
  return owner and math.abs(call('pttl', taker) - ttl) <= TAKER_TOLERANCE and { 'mode', 'token', owner, '1' }
end

-- A reader whose lease has run out stays in the hash until the next acquire or release.
local function hasLapsed(timeoutPrefix, field, count)
  if field == 'mode' or string.find(field, ':write$') then
    return false
  end
  for level = 1, math.min(tonumber(count), MOST_LEVELS_READ) do
    if call('pttl', timeoutPrefix .. field .. ':rwlock_timeout:' .. digits(level)) ~= -2 then
      return false
    end
  end
  return true
end

local function withoutLapsedReaders(timeoutPrefix, fields)
  local kept = {}
  for index = 1, #fields, 2 do
    if not hasLapsed(timeoutPrefix, fields[index], fields[index + 1]) then
      kept[#kept + 1] = fields[index]
      kept[#kept + 1] = fields[index + 1]
    end
  end
  return kept
end

-- The owners of a line's strict places, in order, but for readers and those whose clients have expired.
-- It reads `most` places beyond the first few, or with -1, all of them.
local function strictWaiters(key, leastSize, most)
  local line, owners = loadLine({ key = key }), {}
  readPage(line, '1', #line.places, most)
  for _, place in ipairs(line.places) do
    if place.isStrict and place.size >= leastSize and expiryOf(line, place.client) > milliseconds() then
      owners[#owners + 1] = place.owner
    end
  end
  return owners
end

-- For how long a flight's result is still anyone's, and its size. See flight.lua.
local function keptResult(landed, result)
  local grace = tonumber(string.match(call('get', landed) or '', '^%S+ (%d+)$'))
  local left = grace and call('pttl', landed) - grace or 0
  local text = left > 0 and call('get', result)
  return text and left or 0, text and #text or 0
end

-- Keys: lock. Result: 1 if it is a held lock's hash, else 0.
function actions.isLockHash(keys)
  return call('pttl', keys[1]) >= 0 and lockFields(keys[1]) and 1 or 0
end

-- Keys: lock, taker, fencing token, the lock's line, the read-write lock's line, landed, result.
-- Result: the lease left (-2 if free), the last fencing token or 0, the cursor for moreFields or 0,
-- the time left and the size of a kept result, or zeros, the lengths of three lists, and then those:
-- fields and values, fair waiters, waiting writers.
function actions.inspect(keys, timeoutPrefix, mostPlaces)
  local ttl, fields, cursor = call('pttl', keys[1]), {}, nil
  if ttl ~= -2 then
    local hash
    if ttl >= 0 then
      hash, cursor = lockFields(keys[1])
    end
    fields = hash or ttl >= 0 and tokenFields(keys[2], ttl) or conflict()
    local mode = hash and call('hget', keys[1], 'mode')
    if mode then
      fields = withoutLapsedReaders(timeoutPrefix, hash)
    end
    if mode and cursor then
      -- The lock may be gone before the page that has it is read.
      fields[#fields + 1] = 'mode'
      fields[#fields + 1] = mode
    end
  end
  local lists = { fields, strictWaiters(keys[4], 1, mostPlaces), strictWaiters(keys[5], 2, mostPlaces) }
  local keptFor, size = keptResult(keys[6], keys[7])
  local answer = { ttl, call('get', keys[3]) or 0, cursor or '0', keptFor, size, #lists[1], #lists[2], #lists[3] }
  for _, list in ipairs(lists) do
    for _, item in ipairs(list) do
      answer[#answer + 1] = item
    end
  end
  return answer
end

-- Keys: name, permit set. Under a declared size, the set has a TTL and there is no counter.
-- Result: the time until the last permit ends, then the ids of those that are held, the last to end first.
function actions.permits(keys)
  local ttl, counter = call('pttl', keys[2]), redis.pcall('get', keys[1])
  local answer = { ttl }
  local isDeclared = not counter and ttl >= 0
  local isStored = type(counter) == 'string' and string.find(counter, '^%-?%d+$')
  if not (isDeclared or isStored) or failed(redis.pcall('zcard', keys[2])) then
    return answer
  end
  local held = call('zrange', keys[2], -MOST_PERMITS_READ, -1, 'withscores')
  if isStored and #held > 0 then
    answer[1] = tonumber(held[#held]) < NEVER and held[#held] - milliseconds() or -1
  end
  for index = #held - 1, 1, -2 do
    if #held[index] ~= 16 then
      return { ttl }
    end
    if tonumber(held[index + 1]) > milliseconds() then
      answer[#answer + 1] = string.format(string.rep('%02x', 16), string.byte(held[index], 1, 16))
    end
  end
  return answer
end

-- Keys: lock. Result: the next cursor or 0, then fields and values.
function actions.moreFields(keys, timeoutPrefix, cursor)
  local fields, following = lockFields(keys[1], cursor)
  fields = fields or conflict()
  if call('hget', keys[1], 'mode') then
    fields = withoutLapsedReaders(timeoutPrefix, fields)
  end
  table.insert(fields, 1, following)
  return fields
end
