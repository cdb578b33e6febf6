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

local function isActive(line)
  return line.activeUntil > milliseconds()
end

-- Somebody has room for `life` ms, and may end without a release. No member may sleep through that.
local function limitSleep(line, life)
  life = math.min(life, PROVISIONAL)
  local mayOversleep = not isActive(line) or life < line.longestSleep
  if mayOversleep then
    publish(line.key, digits(life + 1))
  end
  if mayOversleep or line.activeUntil - milliseconds() < PROVISIONAL / 2 then
    line.activeUntil, line.longestSleep, line.isChanged = milliseconds() + PROVISIONAL, life, true
    line.expires = math.min(line.expires, line.activeUntil + GRACE + SPARE_LIFE)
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
  removePlace(line, place.id)
  line.resource.take(place.owner, digits(lease), place.size)
  publish(channelOf(line, place.client), place.owner .. ' ' .. digits(lease))
  line.hasGranted = true
  beginMembersTurn(line)
  limitSleep(line, lease)
  noteObstacle(line, milliseconds() + lease + 1)
end

local function callUp(line, place)
  if expiryOf(line, place.client) > milliseconds() + PROVISIONAL then
    setExpiry(line, place.client, milliseconds() + PROVISIONAL)
  end
  publish(channelOf(line, place.client), place.owner .. ' 0')
  limitSleep(line, PROVISIONAL)
  noteObstacle(line, expiryOf(line, place.client))
end

-- Drops a place whose client has expired, or a loose one whose client is known not to listen.
local function dropIfGone(line, place)
  local hasExpired = not expiryOf(line, place.client)
  if not hasExpired and (place.isStrict or listenersOf(line, place.client) ~= 0) then
    return false
  end
  removePlace(line, place.id)
  -- Its event loop may only have been blocked. It gets its place back by its arrival.
  if hasExpired and line.lastDropped ~= place.client then
    line.lastDropped = place.client
    publish(channelOf(line, place.client), '0')
  end
  return true
end

local function serve(line, place)
  -- During an offer nothing is granted, but the front is called so that it comes when the offer ends.
  if place.lease > 0 and not isOfferOpen(line) and (listenersOf(line, place.client) or 0) > 0 then
    grantDirectly(line, place)
  else
    callUp(line, place)
  end
end

-- Only a call brings a client's expiry this near while it is awake.
local function hasBeenCalled(line, place)
  return place.lease == 0 and (expiryOf(line, place.client) or math.huge) <= milliseconds() + PROVISIONAL
end

local function isAhead(place, caller)
  return not caller or (place.id ~= caller.id and (caller.arrival == 0 or place.arrival <= caller.arrival))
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
    -- An attempt need not repeat the call of the release before it.
    local isOnItsWay = caller and hasBeenCalled(line, place)
    if not isOnItsWay and dropIfGone(line, place) then
      return false
    elseif fits and not isOnItsWay then
      serve(line, place)
    else
      noteObstacle(line, expiryOf(line, place.client))
    end
    return true
  end)
end
