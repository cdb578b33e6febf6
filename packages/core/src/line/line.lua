-- The waiting line that locks, semaphores and single flight share. A primitive describes what it
-- guards as a resource, and passes the function that makes one to `defineLineActions`.
--
-- A resource has:
--   channel               where outsiders listen
--   room(owner)           how much is free; and whether `owner`, if one is given, is a holder
--   pause()               in how many ms more may be free even if nothing is published
--   take(owner, lease, size)   makes a new holder
--   renew(owner, lease)   makes a holder's lease last at least that long
--   release(owner)        frees a hold without publishing, and says whether there was one. A resource
--                         that is never granted directly, and calls `passOn` itself, needs none
--   announce()            publishes that it may be free, and returns how many heard
-- It may have:
--   token()               the value of a grant, where that is not 0
--   arrival(line, room)   where a new place goes, if not at the back
--   offerSize             how much of it an offer leaves free, if more than 1
--   isDraining            set by `room` if the caller would keep it from ever being free
--   hasPollers            whether outsiders may be polling for it
--   firstOutsider(), onFirstWaiting(pause), onNobodyWaiting()   see redisson-queue.lua
--
-- Every action takes these arguments first, and the resource's own last:
--   key       the line's key. Channels are named after it
--   window    how long an outsider that is as near as the sender needs to take an offer; or 0
--             where subscribers cannot be counted, so that nothing is offered or granted directly
-- and for a waiter, then its owner, the lease that it asks for, and its
--   standing  "<client id> <size> <lease of a direct grant, or 0> <arrival, or 0>", then any of:
--             strict   it passes no place, and nobody who waits passes its own
--             waits    it will wait if it is refused
--             joins    it takes a place if it is refused, or keeps the one that it has
--             placed   it may have a place
--             follows  it only takes a place, behind another waiter of its client
--             heard    an outsider has released since its last attempt
--             yields   its client has just released to others, who may still be on their way
--             next     it follows its client's holder, and so goes before the line
-- @include serve.lua

-- Redis may have lost a member's place. If woken at once, it would race the releaser's next attempt.
local LOST_PLACE_DELAY = 20
-- The arrival in a result if Redis cannot keep the line.
local NO_LINE = -1
-- A place is known by this much of its owner, which for many permits is long.
local OWNER_LENGTH = 64

local function readCaller(owner, ttl, standing)
  local client, size, lease, arrival, words = string.match(standing, '^(%S+) (%d+) (%d+) (%d+)(.*)$')
  local caller = { client = client, owner = owner, ttl = ttl }
  caller.size, caller.lease, caller.arrival = tonumber(size), tonumber(lease), tonumber(arrival)
  for word in string.gmatch(words, '%a+') do
    caller[word] = true
  end
  caller.name = string.sub(owner, 1, OWNER_LENGTH)
  caller.id = table.concat({ client, caller.name, size, lease, caller.strict and 'strict' or 'loose' }, ' ')
  return caller
end

-- An attempt answers with: the attempt result; the release's result, if it came with one; the room
-- that is left for the caller's client; the arrival of its place, or 0 or NO_LINE; and 1 if it
-- has had to take its place again.
local function granted(resource, caller, room, isHolder)
  local token = resource.token and resource.token() or 0
  if isHolder then
    resource.renew(caller.owner, caller.ttl)
  else
    resource.take(caller.owner, caller.ttl, caller.size)
  end
  return { token, 0, isHolder and room or room - caller.size, 0 }
end

local function refused(pause, room, arrival, hadLostPlace)
  return { -math.max(pause, 1), 0, room, arrival, hadLostPlace and 1 or nil }
end

-- Nobody is left in line. The header stays only while it has the outsiders' turns to count.
local function closeLine(line, isLeftToOutsiders)
  if line.resource.onNobodyWaiting then
    line.resource.onNobodyWaiting()
  end
  if not isLeftToOutsiders and not isOfferOpen(line) then
    return deleteLine(line)
  end
  -- Its TTL may be that of a sleeper that has gone.
  line.expires = math.max(line.closes, milliseconds()) + line.share + GRACE
  line.isChanged = true
end

-- Serves the line. Says whether room is left that no member wants, and whether outsiders are to be told.
local function serveLine(line, room)
  local left = serveAhead(line, room)
  local isLeftFree = left > 0 and not placeAt(line, 1)
  if isLeftFree then
    closeLine(line, hasOutsiders(line))
  end
  -- Outsiders are told of a direct grant too, since they sleep for as long as the last lease that they
  -- saw. They are not told of room that is kept for a place, which they would take.
  return isLeftFree, (left > 0 or line.hasGranted) and hasOutsiders(line)
end

local function serveAfterRelease(line)
  local room = line.resource.room()
  if room > 0 and (placeAt(line, 1) or isOfferOpen(line) or hasOutsiders(line)) then
    offerIfDue(line, room)
  end
  local isLeftFree, concernsOutsiders = serveLine(line, room)
  if room > 0 and line.offered == 0 and not line.hasGranted and hasOutsiders(line) then
    -- An outsider may take room that is left free, or only kept for a place, and that counts as its turn.
    line.offered, line.isChanged = 1, true
  end
  if room <= 0 then
    -- It is kept for a while, and everybody must learn for how long.
    announce(line, 0)
  elseif isLeftFree then
    announce(line, LOST_PLACE_DELAY)
  elseif concernsOutsiders or isOfferOpen(line) or hasOutsiders(line) == nil then
    announce(line, PROVISIONAL)
  end
  local first = room > 0 and placeAt(line, 1)
  local pause = first and first.isStrict and first.size > room and line.resource.pause()
  if pause and pause < CHECK_IN then
    -- What is still in its way ends before its next check-in, as the minHold of a writer's own read may.
    publish(line.key, digits(pause))
  end
  saveHeader(line)
end

local function serveAfterLeaving(line)
  -- With nobody to serve it does not look at the resource, whose key may have become other data.
  local room = (placeAt(line, 1) or hasOutsiders(line)) and line.resource.room() or 0
  if room <= 0 and not placeAt(line, 1) then
    closeLine(line, false)
  elseif select(2, serveLine(line, room)) then
    announce(line, PROVISIONAL)
  end
  saveHeader(line)
end

-- How long a refused caller may sleep.
local function pauseFor(line, caller, room)
  local now = milliseconds()
  local untilObstacleEnds = line.obstacleEnds and line.obstacleEnds - now
  local pause = math.min(room < caller.size and line.resource.pause() or math.huge, untilObstacleEnds or math.huge)
  if isOfferOpen(line) and not untilObstacleEnds then
    pause = pauseForOffer(line)
  elseif pause == math.huge then
    -- There is room for a caller that only follows.
    pause = 0
  end
  -- If the message of a whole lease were lost, the others would wait for as long as this one sleeps.
  if isActive(line) or leaseFor(caller) > PROVISIONAL then
    pause = math.min(pause, isActive(line) and line.longestSleep + 1 or PROVISIONAL)
  end
  return caller.strict and math.min(pause, CHECK_IN - now % CHECK_IN) or pause
end

local function join(line, caller, room, left)
  local resource = line.resource
  if caller.arrival == 0 then
    caller.arrival = resource.arrival and resource.arrival(line, room) or newArrival(line, caller.strict)
  end
  local pause = pauseFor(line, caller, room)
  local isFirst = resource.onFirstWaiting and isFirstAlive(line, caller)
  local hadLostPlace = savePlace(line, caller, pause) and caller.placed
  if isFirst then
    resource.onFirstWaiting(pause)
  end
  return refused(pause, left, caller.arrival, hadLostPlace)
end

-- The room that is left for a caller after those ahead of it, and after an offer.
local function roomFor(line, caller, room)
  local resource = line.resource
  noticeOutsidersTurn(line, room, caller.heard)
  if caller.waits and room > 0 and (caller.yields or resource.isDraining) then
    offerIfDue(line, room, resource.isDraining)
  end
  -- A caller that will not wait must not find a free resource busy, so it takes an offer as an
  -- outsider would. Only a strict one leaves what is kept for the places ahead of it.
  if not caller.waits and isOfferOpen(line) then
    line.closes, line.isChanged = TAKEN, true
  elseif isOfferOpen(line) then
    room = math.max(room - line.offered, 0)
  end
  if caller.follows or caller.next or not (caller.waits or caller.strict) then
    return room
  end
  local left = roomBehind(line, room, caller)
  return left >= caller.size and left or serveAhead(line, room, caller)
end

-- Returns the answer if the caller is refused, and otherwise nothing but the room that it has.
local function takeTurn(line, caller, room)
  local left = roomFor(loadLine(line), caller, room)
  local isRefused = left < caller.size or caller.follows
  if isRefused and caller.joins then
    return join(line, caller, room, left)
  end
  local answer = isRefused and refused(pauseFor(line, caller, room), left, 0)
  -- If this is a second copy, the first may have taken a place that its sender knows nothing of.
  local hadPlace = (caller.placed or caller.joins) and removePlace(line, caller.id, caller.name)
  if not isRefused and line.exists then
    beginMembersTurn(line)
    if tonumber(caller.ttl) > 0 and placeAt(line, 1) then
      limitSleep(line, tonumber(caller.ttl))
    end
  elseif hadPlace then
    serveAfterLeaving(line)
  end
  saveHeader(line)
  return answer, left
end

local function attempt(line, caller)
  local resource = line.resource
  local room, isHolder = resource.room(caller.owner)
  -- It has been granted directly and now claims its lease, or this is a second copy of the request.
  if isHolder then
    -- A request that only follows waits for no replica, so it must not be the one that wins.
    return caller.follows and refused(1, 0, microseconds()) or granted(resource, caller, room, true)
  end
  local ok, refusal, left = pcall(takeTurn, line, caller, room)
  if ok and refusal then
    return refusal
  elseif ok then
    local answer = granted(resource, caller, left)
    -- Outsiders have not heard of the release that this place was called for.
    if caller.placed and caller.lease == 0 and tonumber(caller.ttl) > 0 and hasOutsiders(line) then
      announce(line, PROVISIONAL)
    end
    return answer
  elseif caller.strict then
    error(refusal, 0)
  end
  -- A loose line is only a way to take turns. Where an ACL, a full Redis or a moving slot keeps it
  -- from us, whoever asks first is served.
  room = resource.room()
  return room >= caller.size and granted(resource, caller, room) or refused(resource.pause(), room, NO_LINE)
end

-- Follows a release, which must stand whatever becomes of the line. Returns how many heard of it if
-- nobody was in line. A member's own client is among them, and must not take it for an outsider's.
local function passOn(line, isMember)
  local ok, isServed = pcall(function()
    -- A member's next waiter may be right behind this request, and would win every race with an outsider.
    if loadLine(line).exists or (isMember and hasOutsiders(line)) then
      serveAfterRelease(line)
      return true
    end
  end)
  if ok and isServed then
    return 0
  end
  return ok and isMember and announce(line, LOST_PLACE_DELAY) or line.resource.announce()
end

local function leave(line, caller)
  if removePlace(loadLine(line), caller.id, caller.name) then
    serveAfterLeaving(line)
  end
end

-- Releases for `holder` and attempts for `caller`. Others are woken only if room is left,
-- or if the new lease ends before the time for which they may be asleep.
local function handOver(line, caller, holder)
  local resource = line.resource
  resource.room()
  local shortens = tonumber(caller.ttl) + 1 < resource.pause()
  local wasHeld = resource.release(holder)
  caller.yields = true
  -- A long hold outlasts the header, so the end of a streak without one counts as a long turn.
  if resource.hasPollers and line.window > 0 and pcall(loadLine, line) then
    startMembersClock(line, caller.next and milliseconds() or milliseconds() - SHARE_BESIDE_POLLERS)
  end
  local ok, answer = pcall(attempt, line, caller)
  -- An error is not the holder's. The waiter meets it on its own next attempt.
  answer = ok and answer or refused(0, 0, NO_LINE)
  if resource.room() > 0 then
    passOn(line)
  elseif line.hasGranted and hasOutsiders(line) or answer[1] >= 0 and shortens then
    announce(line, answer[1] >= 0 and tonumber(caller.ttl) + 1 or PROVISIONAL)
  end
  answer[2] = wasHeld and 0 or NOT_HELD
  return answer
end

local function newLine(resource, key, window)
  return { resource = resource, key = key, window = tonumber(window) }
end

-- `openResource` is called with an action's keys, its caller if it has one, and the resource's arguments.
local function defineLineActions(openResource)
  function actions.acquireInLine(keys, key, window, owner, ttl, standing, ...)
    local caller = readCaller(owner, ttl, standing)
    return attempt(newLine(openResource(keys, caller, ...), key, window), caller)
  end

  function actions.handOverInLine(keys, key, window, owner, ttl, standing, holder, ...)
    local caller = readCaller(owner, ttl, standing)
    return handOver(newLine(openResource(keys, caller, ...), key, window), caller, holder)
  end

  -- `isMember` is 1 if the holder's client listens to the line. Result: as `passOn`, or NOT_HELD.
  function actions.releaseInLine(keys, key, window, holder, isMember, ...)
    local line = newLine(openResource(keys, nil, ...), key, window)
    return line.resource.release(holder) and passOn(line, isMember == '1') or NOT_HELD
  end

  -- Gives up a place, and whatever was granted to it directly. Result: 0.
  function actions.leaveLine(keys, key, window, owner, ttl, standing, ...)
    local caller = readCaller(owner, ttl, standing)
    local line = newLine(openResource(keys, caller, ...), key, window)
    pcall(leave, line, caller)
    if caller.lease > 0 and line.resource.release(owner) then
      passOn(line)
    end
    return 0
  end
end
