-- Gives the room that a resource has to the places in its line, from the front.
--
-- A place that fits is granted directly: it becomes a holder, and its client is told so. Where that
-- cannot be done it is called: room is kept for it, and its client is told to attempt. A place that
-- does not fit is passed over, unless it is strict.
--
-- In the header:
--   activeUntil   until when turns count as being taken, which bounds how long members sleep
--   longestSleep  that bound
-- @include outsiders.lua

-- What a waiter that is frozen or cut off can cost the others: how long room is kept for one that is
-- called, and the lease of a direct grant that has to be claimed.
local PROVISIONAL = 2000
-- A waiter that arrived less than this long ago is taken to be awake, and may get its whole lease.
local MOMENT = 1000
-- Strict waiters attempt at least this often, so that their places last without a subscription. They
-- do so on the whole seconds of Redis's clock, so that the attempts of one process share a request.
local CHECK_IN = 1000

local function isActive(line)
  return line.activeUntil > milliseconds()
end

-- Somebody has room for `life` ms, and may end without a release. No member may sleep through that.
local function limitSleep(line, life)
  life = math.min(life, PROVISIONAL)
  -- Members that sleep no longer than this are polling once the turns stop, so that ends soon after.
  local span = math.min(3 * life, PROVISIONAL)
  local mayOversleep = not isActive(line) or life < line.longestSleep
  if mayOversleep then
    publish(line.key, digits(life + 1))
  end
  if mayOversleep or line.activeUntil - milliseconds() < span / 2 then
    line.activeUntil, line.longestSleep, line.isChanged = milliseconds() + span, life, true
    line.expires = math.min(line.expires, milliseconds() + PROVISIONAL + GRACE + SPARE_LIFE)
  end
end

-- The lease that a direct grant would give a place now.
local function leaseFor(place)
  local isAwake = math.abs(milliseconds() - place.arrival / 1000) < MOMENT
  return isAwake and place.lease or math.min(place.lease, PROVISIONAL)
end

-- Those behind must look again when a place that is in their way may have lapsed.
local function noteObstacle(line, expiry)
  line.obstacleEnds = math.min(line.obstacleEnds or expiry, expiry)
end

local function grantDirectly(line, place)
  local lease = leaseFor(place)
  removePlace(line, place.id, place.owner)
  line.resource.take(place.owner, digits(lease), place.size)
  publish(channelOf(line, place.client), place.owner .. ' ' .. digits(lease))
  line.hasGranted = true
  beginMembersTurn(line)
  limitSleep(line, lease)
  noteObstacle(line, milliseconds() + lease + 1)
end

local function tellToAttempt(line, place)
  publish(channelOf(line, place.client), place.owner .. ' 0')
end

-- A place is gone if its client has expired or, in a loose line, is known not to listen.
local function isGone(line, place)
  return expiryOf(line, place.client) <= milliseconds() or (not place.isStrict and listenersOf(line, place.client) == 0)
end

local function drop(line, place)
  removePlace(line, place.id, place.owner)
  -- Its event loop may only have been blocked. It gets its place back by its arrival.
  if line.lastDropped ~= place.client then
    line.lastDropped = place.client
    tellToAttempt(line, place)
  end
end

-- Serves a place if it `fits`, and says whether it still stands in the way of those behind it.
local function serve(line, place, fits, isAttempt)
  -- A place that has been called is not called again. An attempt expects that, so it looks first.
  local deadline = isAttempt and place.lease == 0 and expiryOf(line, place.owner) or line.expiries[place.owner] or 0
  local isCalled = place.lease == 0 and deadline > 0 and deadline <= milliseconds() + PROVISIONAL
  if not isCalled and isGone(line, place) then
    return drop(line, place)
  end
  -- During an offer nothing is granted, but the front is called so that it comes when the offer ends.
  if fits and place.lease > 0 and not isOfferOpen(line) and (listenersOf(line, place.client) or 0) > 0 then
    grantDirectly(line, place)
    return true
  end
  -- Its waiter may have gone with no word while its client lives on, so it must now attempt itself.
  -- One that does not fit is strict, and does so at its next check-in without being told.
  if not isCalled and bringDeadlineForward(line, place, fits and PROVISIONAL or CHECK_IN + PROVISIONAL) and fits then
    tellToAttempt(line, place)
    limitSleep(line, PROVISIONAL)
  end
  deadline = expiryOf(line, place.owner)
  if deadline <= milliseconds() then
    return drop(line, place)
  end
  noteObstacle(line, isCalled and deadline or math.min(deadline, expiryOf(line, place.client)))
  return true
end

local function isAhead(place, caller)
  return not caller or (place.id ~= caller.id and (caller.arrival == 0 or place.arrival <= caller.arrival))
end

-- Whether no place is ahead of `caller`, once those that are gone have been dropped.
local function isFirstAlive(line, caller)
  while placeAt(line, 1) and isAhead(line.places[1], caller) do
    if not isGone(line, line.places[1]) then
      return false
    end
    drop(line, line.places[1])
  end
  return true
end

-- Goes through the places ahead of `caller`, or all of them, and returns the room that is left.
-- `visit(place, fits)` is called for each that would take room or block the rest, and says whether it counts.
local function walk(line, room, caller, visit)
  local position = 1
  while room > 0 and placeAt(line, position) and isAhead(line.places[position], caller) do
    local place = line.places[position]
    local fits = place.size <= room
    if (fits or place.isStrict) and visit(place, fits) then
      room = fits and room - place.size or 0
    end
    -- A place that has been removed leaves its position to the next.
    position = position + (line.places[position] == place and 1 or 0)
  end
  return room
end

-- The room that is left if every place ahead is alive, which takes no command to work out.
local function roomBehind(line, room, caller)
  return walk(line, room, caller, function()
    return true
  end)
end

local function serveAhead(line, room, caller)
  return walk(line, room, caller, function(place, fits)
    return serve(line, place, fits, caller ~= nil)
  end)
end
