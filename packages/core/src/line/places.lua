-- How a waiting line is stored. It is one sorted set, so that one read gives its state and its front.
--
-- Score          Member
-- 0              The header: the fields of HEADER, joined by spaces
-- arrival in µs  A place: "<client id> <owner> <size> <lease> <strict or loose>"
-- -expiry in ms  A client id, whose places count until GRACE after it was due to attempt again
--                Or the owner of a place that others wait behind, which must attempt by then itself

local GRACE = 3000
-- The key's TTL is set this much further ahead than it must be, so that few requests set it.
local SPARE_LIFE = 1000
local FIRST_PAGE, PAGE = 3, 32
-- When the key ends; then two fields of serve.lua, and those of outsiders.lua.
local HEADER = { 'expires', 'activeUntil', 'longestSleep', 'since', 'share', 'level', 'closes', 'offered', 'offeredTo' }

-- For each line, the expiries that this batch has read or written. A burst of releases meets the same places.
local expiriesOf = {}

local function readPlace(id, arrival)
  local client, owner, size, lease, kind = string.match(id, '^(%S+) (%S+) (%d+) (%d+) (%a+)$')
  return {
    id = id,
    client = client or id,
    owner = owner or id,
    size = tonumber(size or '0'),
    lease = tonumber(lease or '0'),
    isStrict = kind == 'strict',
    arrival = tonumber(arrival),
  }
end

local function readPage(line, lowest, skipped, size)
  local page = call('zrangebyscore', line.key, lowest, '+inf', 'withscores', 'limit', skipped, size)
  for index = 1, #page, 2 do
    if tonumber(page[index + 1]) == 0 then
      line.header = page[index]
    else
      line.places[#line.places + 1] = readPlace(page[index], page[index + 1])
    end
  end
  line.hasMore = #page == 2 * size
end

-- Reads the header into `line`, with 0 for what it lacks, and the first places.
local function loadLine(line)
  if line.isLoaded then
    return line
  end
  expiriesOf[line.key] = expiriesOf[line.key] or {}
  line.places, line.expiries = {}, expiriesOf[line.key]
  readPage(line, '0', 0, FIRST_PAGE)
  line.isLoaded = true
  line.exists = line.header ~= nil or line.places[1] ~= nil
  local nextWord = string.gmatch(line.header or '', '%S+')
  for _, field in ipairs(HEADER) do
    local word = nextWord() or '0'
    line[field] = tonumber(word) or word
  end
  return line
end

-- The place at a position from the front, or nil.
local function placeAt(line, position)
  if not line.places[position] and line.hasMore then
    readPage(line, '1', #line.places, PAGE)
  end
  return line.places[position]
end

-- Says whether it was there.
local function removePlace(line, id, owner)
  for position, place in ipairs(line.places) do
    if place.id == id then
      table.remove(line.places, position)
      break
    end
  end
  line.expiries[owner] = nil
  return line.exists and call('zrem', line.key, id, owner) > 0
end

-- The expiry of a client or an owner, or 0 if it has none.
local function expiryOf(line, member)
  if not line.expiries[member] then
    line.expiries[member] = 0 - tonumber(call('zscore', line.key, member) or '0')
  end
  return line.expiries[member]
end

-- Gives a place at most `time` ms to attempt, and says whether it had longer.
local function bringDeadlineForward(line, place, time)
  local deadline = milliseconds() + time
  if (line.expiries[place.owner] or 0) > 0 or call('zadd', line.key, 'nx', digits(-deadline), place.owner) == 0 then
    if expiryOf(line, place.owner) <= deadline then
      return false
    end
    call('zadd', line.key, digits(-deadline), place.owner)
  end
  line.expiries[place.owner] = deadline
  return true
end

local function keepLineUntil(line, time)
  if line.expires < time then
    line.expires, line.isChanged = time + SPARE_LIFE, true
  end
end

-- Writes the header if it has changed. The key gets its TTL here, so it never has none.
local function saveHeader(line)
  if not line.isChanged then
    return
  end
  assert(line.exists or not isAsked, 'The slot is moving')
  keepLineUntil(line, milliseconds() + GRACE)
  local words = {}
  for index, field in ipairs(HEADER) do
    words[index] = type(line[field]) == 'number' and digits(line[field]) or line[field]
  end
  if line.exists then
    -- This range has the old header, and the expiries that passed so long ago that all have seen it.
    call('zremrangebyscore', line.key, digits(GRACE - milliseconds()), '0')
  end
  call('zadd', line.key, '0', table.concat(words, ' '))
  local reply = redis.pcall('pexpire', line.key, digits(line.expires - milliseconds()))
  if failed(reply) then
    call('del', line.key)
    error(reply.err, 0)
  end
  line.exists, line.isChanged = true, false
end

local function deleteLine(line)
  if line.exists then
    call('del', line.key)
  end
  line.exists, line.isChanged, expiriesOf[line.key] = false, false, nil
end

local lastArrival = 0

-- The arrival of a place at the back. Those of one batch would all have the same time.
local function newArrival(line, isStrict)
  -- Redis's clock may have been set back, which must not let a newcomer pass a strict place.
  local last = isStrict and line.places[1] and call('zrange', line.key, -1, -1, 'withscores')[2]
  lastArrival = math.max(microseconds(), lastArrival + 1, tonumber(last or '0') + 1)
  return lastArrival
end

-- Adds a place, or keeps it, for a client that will attempt again within `pause`. Says whether it may be new.
local function savePlace(line, place, pause)
  local expiry = milliseconds() + pause + GRACE
  keepLineUntil(line, expiry)
  saveHeader(line)
  if place.placed then
    call('zrem', line.key, place.name)
  end
  line.expiries[place.client], line.expiries[place.name] = expiry, nil
  return call('zadd', line.key, digits(place.arrival), place.id, digits(-expiry), place.client) > 0
end
