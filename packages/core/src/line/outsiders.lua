-- How a line shares its resource with outsiders: parties such as Redisson, which take no place and
-- only listen for the resource to be free. Members pass it straight to each other, so now and then
-- they offer it: they leave it free for a window. After an outsider's turn they keep it for as long.
--
-- In the header:
--   since      when the latest offer began or, once that is over, the members' turn
--   share      how long the members' turn lasts
--   level      how often the window has been doubled, because nobody took an offer
--   closes     when the offer ends; or NO_OFFER, or TAKEN
--   offered    how much room is on offer; or with no offer, was left where an outsider could take it
--   offeredTo  the first in the outsiders' own queue at that time, or 0 if they have none
-- @include places.lua

local NO_OFFER, TAKEN = 0, -1
-- An outsider that polls cannot be seen, so it gets an offer this often.
local SHARE_BESIDE_POLLERS = 400
local LONGEST_MATCHING_SHARE = 500
-- About what passing a resource to an outsider and back takes, which is not counted as its turn.
local PASSING_TIME = 8
-- After an offer that nobody took, the members' turn lasts this many windows.
local WINDOWS_PER_SHARE = 8
local LEVELS = 7
local LONGEST_WINDOW = 256
-- Readers that overlap never leave the lock free, so for an offer new ones are held back until those
-- that stand have left. That has a limit, since the outsider may not want the lock at all.
local FIRST_DRAIN, LONGEST_DRAIN = 1000, 4000
-- Java's fair lock is taken and released without a word to us, and a waiter gives up without one. So
-- during such an offer a member looks after this long, and then ever less often.
local FIRST_LOOK = 2

local function channelOf(line, client)
  return line.key .. ':' .. client
end

-- How many subscribe to each channel, or nothing if that is not known. PUBLISH's own count would not
-- do: it leaves out the subscribers of replicas, who hear the message all the same.
local function countSubscribers(line, ...)
  -- A cluster before Redis 7 has no count, and asking for one would show in its ACL log.
  if line.window == 0 or (ARGV[1] == 'auto' and not redis.REDIS_VERSION_NUM) then
    return
  end
  local counts = redis.pcall('pubsub', ARGV[1] == 'publish' and 'numsub' or 'shardnumsub', ...)
  return counts[2], counts[4], counts[6]
end

-- How many connections of a client listen for its turn. The same command counts the outsiders:
-- members subscribe to the line's own channel as well as to the resource's.
local function countListeners(line, client)
  local all, members, own = countSubscribers(line, line.resource.channel, line.key, channelOf(line, client))
  line.counted = { client = client, listeners = own, outsiders = all and all - members }
  return own
end

local function listenersOf(line, client)
  if line.counted and line.counted.client == client then
    return line.counted.listeners
  end
  return countListeners(line, client)
end

local function firstOutsider(line)
  return line.resource.firstOutsider and line.resource.firstOutsider() or 0
end

-- True or false, or nil where subscribers cannot be counted.
local function hasOutsiders(line)
  if not line.counted then
    countListeners(line, line.places[1] and line.places[1].client or '')
  end
  local count, first = line.counted.outsiders, firstOutsider(line)
  if count and count <= 0 and first ~= 0 then
    count = countSubscribers(line, line.resource.channel .. ':' .. first)
  end
  return count and count > 0
end

local function isOfferOpen(line)
  -- The upper bound is for a clock that has been set back.
  return line.closes > 0 and line.closes > milliseconds() and line.closes <= milliseconds() + LONGEST_DRAIN
end

-- Notes that an outsider has taken what was left free, if there is any sign of that.
local function noticeOutsidersTurn(line, room, hasHeardRelease)
  if line.offered == 0 or line.closes == TAKEN then
    return
  end
  local hasLeftQueue = line.offeredTo ~= 0 and line.offeredTo ~= firstOutsider(line)
  local isTaken = room < line.offered or hasHeardRelease or hasLeftQueue
  if line.closes == NO_OFFER then
    -- It has won a race during the members' turn, so what was left of that is added to its own.
    local shareLeft = math.max(line.since + line.share - milliseconds(), 0)
    line.since = isTaken and milliseconds() - shareLeft or line.since
    line.offered, line.isChanged = 0, true
  elseif isTaken and milliseconds() < (line.since + line.closes) / 2 then
    -- Half of the window would have done.
    line.level = math.max(line.level - 1, 0)
  end
  if isTaken then
    line.closes, line.isChanged = TAKEN, true
  end
end

-- When a member that is held back by the open offer should attempt again.
local function pauseForOffer(line)
  local left = line.closes - milliseconds()
  local mayEndUnheard = line.offeredTo ~= 0 or left > LONGEST_WINDOW
  return not mayEndUnheard and left or math.min(left, math.max(FIRST_LOOK, 2 * (milliseconds() - line.since)))
end

-- Begins the members' turn, if an offer has been taken or has run out.
local function beginMembersTurn(line)
  if line.closes == NO_OFFER or isOfferOpen(line) then
    return
  elseif line.closes == TAKEN then
    -- Outsiders with a queue take one hold at a time, so the members do too.
    local turn = line.offeredTo == 0 and math.max(milliseconds() - line.since, 0) or 0
    line.share = math.min(math.max(math.floor(turn / 2), turn - PASSING_TIME), LONGEST_MATCHING_SHARE)
  else
    -- The outsider may be too far away for this window, or may not want the resource at all. One that
    -- stands in a queue does want it, and has every length of window before the members' turn.
    line.level = (line.level + 1) % LEVELS
    line.share = (line.offeredTo == 0 or line.level == 0) and (line.closes - line.since) * WINDOWS_PER_SHARE or 0
  end
  line.since, line.closes, line.offered, line.offeredTo, line.isChanged = milliseconds(), NO_OFFER, 0, 0, true
end

-- The members' turn is counted in the header, so a run of their turns must write one.
local function startMembersClock(line, since)
  if line.since == 0 then
    line.since, line.isChanged = since, true
  end
end

local function isOfferDue(line)
  if line.exists then
    startMembersClock(line, milliseconds())
  end
  local turn = line.since == 0 and 0 or math.abs(milliseconds() - line.since)
  if hasOutsiders(line) then
    return turn >= line.share
  end
  return line.window > 0 and line.resource.hasPollers and turn >= SHARE_BESIDE_POLLERS
end

local function windowOf(line)
  return math.floor(math.min(line.window * 2 ^ line.level, LONGEST_WINDOW))
end

-- Opens an offer if it is the outsiders' turn. With `drains`, holders have yet to make the room.
local function offerIfDue(line, room, drains)
  local offered = math.min(room, line.resource.offerSize or 1)
  beginMembersTurn(line)
  if isOfferOpen(line) then
    if offered > line.offered then
      -- The last reader has left. The longer that took, the more a window that is too short would waste.
      local window = math.max(windowOf(line), math.floor((milliseconds() - line.since) / 4))
      line.closes = math.min(line.closes, milliseconds() + math.min(window, LONGEST_WINDOW))
      line.offered, line.isChanged = offered, true
    elseif drains and not hasOutsiders(line) then
      -- The outsider has given up, or was a reader on its way in.
      line.closes, line.isChanged = TAKEN, true
    end
  elseif isOfferDue(line) then
    line.level = hasOutsiders(line) and line.level or 0
    local window = drains and math.min(FIRST_DRAIN * 2 ^ line.level, LONGEST_DRAIN) or windowOf(line)
    line.since, line.closes = milliseconds(), milliseconds() + window
    line.offered, line.offeredTo, line.isChanged = offered, firstOutsider(line), true
    keepLineUntil(line, line.closes + window * WINDOWS_PER_SHARE)
  end
end

-- Tells outsiders to attempt now. Members attempt within `delay`, and ignore the outsiders' message.
local function announce(line, delay)
  publish(line.key, digits(delay) .. ' announced')
  return line.resource.announce()
end
