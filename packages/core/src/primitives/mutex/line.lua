-- The plain lock once it is contended. Needs java-holder.lua, and turns.lua, which explains most
-- arguments.
--
-- Each waiting client has one place in a sorted set, by arrival in microseconds. The set outlives
-- the longest sleep of any member by GRACE. The line is only a way to take turns: where an ACL, a
-- full Redis or a migrating slot keeps it from us, the lock is released and taken in the open.
--
-- Keys     lock, and for a fenced attempt the token key
-- arrival  what an earlier reply gave, to get that place back, or 0
-- flags    letters: the waiter is (s)taying if refused; has (h)eard an outsider's release; is the
--          holder's (n)ext, and goes before the line; (y)ields to outsiders, for the window that follows
-- An attempt answers with an attempt result, the release's if there was one, and the arrival.

local NO_LINE = -1
local LOST_PLACE_DELAY = 20
local UNWANTED, WANTED, WANTED_NOW = 0, 1, 2

local function lineOf(lock, suffix, channel)
  local turns = turnsOf(lock, suffix, channel, 'line')
  turns.queue = 'leasehold_line' .. suffix
  return turns
end

local function has(flags, letter)
  return string.find(flags, letter, 1, true) ~= nil
end

-- The lock has a new lease, which nobody may sleep through.
local function wakeWithin(line, lease)
  local oversleeps = call('pttl', line.queue) > lease + GRACE
  if oversleeps then
    call('pexpire', line.queue, digits(lease + GRACE))
  end
  if oversleeps or hasOutsiders(line) then
    announce(line, lease + 1)
  end
end

-- Grants the free lock to the first waiter before `own` that listens, and returns its lease.
local function serve(line, own)
  local first = front(line)
  -- Everybody would seem to have left.
  assert(not first or first == own or hasOutsiders(line) or line.isCounted, 'Subscribers cannot be counted')
  while first and first ~= own do
    local lease = leaseFor(line, first)
    call('zrem', line.queue, first)
    if grant(line, first, lease) then
      wakeWithin(line, lease)
      return lease
    end
    first = front(line)
  end
end

local function join(line, place, arrival)
  assert(not isAsked, 'The slot is moving')
  arrival = arrival == '0' and microseconds() or tonumber(arrival)
  call('zadd', line.queue, digits(arrival), place)
  local expiry = redis.pcall('pexpire', line.queue, math.max(call('pttl', line.queue), GRACE))
  if failed(expiry) then
    call('zrem', line.queue, place)
    error(expiry.err, 0)
  end
  return arrival
end

local function attempt(line, keys, place, lease, arrival, flags, tokenTtl)
  local ttl = leaseLeft(keys[1])
  local pause = offerLeft(line, ttl or has(flags, 'h'))
  local window = not ttl and not pause and string.match(flags, 'y(%d+)')
  if window and offerIfDue(line, tonumber(window)) then
    pause = offerLeft(line)
  end
  -- A last attempt must not call a free lock busy. It takes the offer as an outsider would.
  if pause and not has(flags, 's') then
    call('zrem', line.queue, place)
    return actions.acquire(keys, string.match(place, '%S+'), lease, tokenTtl)
  end
  if ttl and line.isLively and line.closes == RUNNING and isHeldByJava(keys[1]) then
    onOvertaken(line)
  end
  arrival = has(flags, 's') and join(line, place, arrival) or 0
  if not ttl and not pause then
    resume(line)
    savePace(line)
    ttl = not has(flags, 'n') and serve(line, place)
    if not ttl then
      call('zrem', line.queue, place)
      wakeWithin(line, tonumber(lease))
      return actions.acquire(keys, string.match(place, '%S+'), lease, tokenTtl)
    end
  end
  -- A waiter that missed the message of a whole lease would keep the others out while it slept.
  local looksSoon = line.isLively or (arrival ~= 0 and leaseFor(line, place) > PROVISIONAL_LEASE)
  pause = pause or (looksSoon and math.min(ttl, LIVELY) or ttl)
  if arrival == 0 then
    call('zrem', line.queue, place)
  else
    prolong(line.queue, digits(pause + GRACE))
  end
  return busyFor(pause), arrival
end

local function attemptInLine(line, keys, place, lease, arrival, flags, tokenTtl)
  local owner = string.match(place, '%S+')
  if leaseLeft(keys[1]) and owns(keys[1], owner) then
    return claim(keys, owner, lease, tokenTtl), 0
  end
  local ok, result, arrived = pcall(attempt, line, keys, place, lease, arrival, flags, tokenTtl)
  if ok then
    return result, arrived or 0
  end
  return actions.acquire(keys, owner, lease, tokenTtl), NO_LINE
end

function actions.acquireInLine(keys, suffix, channel, place, lease, arrival, flags, tokenTtl)
  local result, arrived = attemptInLine(lineOf(keys[1], suffix, channel), keys, place, lease, arrival, flags, tokenTtl)
  return { result, 0, arrived }
end

local function passOn(line, window)
  if call('exists', line.lock) == 1 then
    announce(line, 0)
  elseif offerIfDue(line, window) then
    return
  elseif serve(line) or hasOutsiders(line) then
    savePace(line)
    if call('exists', line.lock) == 0 then
      announce(line, 0)
    end
  else
    call('del', line.pace)
    -- Redis may have lost somebody's place. At once, it would meet the releaser's next attempt.
    announce(line, LOST_PLACE_DELAY)
  end
end

-- Result: 0 or NOT_HELD.
function actions.releaseInLine(keys, suffix, channel, holder, window)
  if not dropHolder(keys[1], holder) then
    return NOT_HELD
  end
  if not pcall(passOn, lineOf(keys[1], suffix, channel), tonumber(window)) then
    publish(channel, '0')
  end
  return 0
end

-- Gives up a place, or what was granted to it. Result: 0.
function actions.leaveLine(keys, suffix, channel, place, window)
  redis.pcall('zrem', 'leasehold_line' .. suffix, place)
  actions.releaseInLine(keys, suffix, channel, string.match(place, '%S+'), window)
  return 0
end

-- Releases for `holder` and attempts for `place`.
function actions.handOverInLine(keys, suffix, channel, holder, window, place, lease, arrival, flags, tokenTtl)
  local released = dropHolder(keys[1], holder)
  local line = lineOf(keys[1], suffix, channel)
  -- Long holds outlast the pace, and would never add up to an offer.
  if released and not line.isLively and not has(flags, 'n') then
    line.since = 0
  end
  if released and not pcall(offerIfDue, line, tonumber(window)) then
    publish(channel, '0')
  end
  local ok, result, arrived = pcall(attemptInLine, line, keys, place, lease, arrival, flags, tokenTtl)
  if not ok or arrived == NO_LINE then
    publish(channel, '0')
  end
  -- An error is not the holder's; the waiter meets it on its own next attempt.
  return { ok and result or busyFor(0), released and 0 or NOT_HELD, ok and arrived or NO_LINE }
end

local function demand(line)
  if line.closes ~= RUNNING or not line.isLively then
    resume(line)
    savePace(line)
  end
  if isOfferDue(line) then
    return WANTED_NOW
  end
  return call('exists', line.queue) == 1 and WANTED or UNWANTED
end

-- Puts the lock in the name of a successor that has started already. It is never free in between,
-- and the first write is one that a full Redis allows. An empty suffix means that there is no line.
-- Result: NOT_HELD, or how much others want it.
function actions.swap(keys, suffix, channel, holder, owner, lease)
  local lock = keys[1]
  if owns(lock, owner) then
    prolong(lock, lease)
  elseif not holdsAny(lock, holder) then
    return NOT_HELD
  else
    local shortens = tonumber(lease) < call('pttl', lock)
    call('pexpire', lock, lease)
    call('hset', lock, owner, '1')
    dropHolder(lock, holder)
    if shortens then
      publish(channel, '0')
    end
  end
  if suffix == '' then
    return WANTED
  end
  local ok, wanted = pcall(demand, lineOf(lock, suffix, channel))
  return ok and wanted or WANTED
end
