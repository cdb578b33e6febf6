-- Direct grants, for the plain lock's line and the fair lock's queue. Needs mutex.lua and places.lua.
--
-- A release writes the first waiter in as the owner, and tells its client alone for how long.
-- Outsiders, such as Redisson, only listen for the lock to be free. So now and
-- then it is offered: left free, with the members held back.
--
-- suffix   what follows the purpose in the names of this lock's own keys and channels
-- channel  the lock's channel, which members and outsiders both listen to
-- place    "<owner> <lease>", with the whole lease if the waiter would start without a claim
-- window   how long an outsider that is as near as the sender needs to take a free lock

-- No member sleeps longer than this while turns are being taken, since a grant may go unclaimed.
local LIVELY = 2000
-- A waiter that came longer ago than MOMENT may be frozen or cut off by now. It is granted at most
-- the provisional lease, which is then all that it costs the others.
local MOMENT = 1000
local PROVISIONAL_LEASE = 2000
-- An outsider that polls cannot be seen, and is offered the lock this often.
local BLIND_STINT = 400
local LONGEST_STINT = 1000
local LONGEST_MATCHING_STINT = 500
local PASSING = 8
local LONGEST_WINDOW = 256
local WINDOW_LEVELS = 7
-- What an offer that may be to nobody costs, as one part in so many.
local STINT_PER_WINDOW = 8
local RUNNING, TAKEN = 0, -1

local function channelOf(turns, place)
  return 'leasehold_turn' .. turns.suffix .. ':' .. listenerOf(place)
end

-- The pace says since when the members have had the lock, or it has been on offer; for how long
-- they may have it; how often windows have been doubled; and when the offer ends.
local function turnsOf(lock, suffix, channel, kind)
  local turns = { lock = lock, suffix = suffix, channel = channel, now = milliseconds() }
  turns.members = channelOf(turns, kind)
  turns.pace = 'leasehold_pace' .. suffix .. ':' .. kind
  local pace = redis.pcall('get', turns.pace)
  local since, stint, level, closes = string.match(type(pace) == 'string' and pace or '', '(%d+) (%d+) (%d+) (%S+)')
  turns.isLively = since ~= nil
  turns.since, turns.stint = tonumber(since or turns.now), tonumber(stint or 0)
  turns.level, turns.closes = tonumber(level or 0), tonumber(closes or RUNNING)
  return turns
end

local function savePace(turns)
  local pace = { digits(turns.since), digits(turns.stint), digits(turns.level), digits(turns.closes) }
  turns.isLively = true
  if not isAsked then
    redis.pcall('set', turns.pace, table.concat(pace, ' '), 'px', LIVELY)
  end
end

-- PUBLISH's own count would not do: it leaves out replicas' subscribers, who hear it all the same.
local function subscribers(...)
  -- A cluster before Redis 7 has no count, and asking for one would show in its ACL log.
  if ARGV[1] == 'auto' and not redis.REDIS_VERSION_NUM then
    return nil
  end
  local counts = redis.pcall('pubsub', ARGV[1] == 'publish' and 'numsub' or 'shardnumsub', ...)
  return counts[2], counts[4]
end

local function hasOutsiders(turns)
  if turns.hasOutsiders == nil then
    local all, members = subscribers(turns.channel, turns.members)
    turns.isCounted = all ~= nil
    turns.hasOutsiders = turns.isCounted and all > members
  end
  return turns.hasOutsiders
end

-- Has outsiders attempt now, and members within `delay`: they pass over the message that follows.
local function announce(turns, delay)
  publish(turns.members, digits(delay))
  publish(turns.channel, '0')
end

-- The members have the lock again. After an outsider's turn they keep it for as long, less what
-- passing it there and back took. An offer that nobody took may have been too brief.
local function resume(turns)
  if turns.closes == RUNNING then
    return
  elseif turns.closes == TAKEN then
    local turn = math.max(turns.now - turns.since, 0)
    turns.stint = math.min(math.max(math.floor(turn / 2), turn - PASSING), LONGEST_MATCHING_STINT)
  elseif turns.stint > 0 then
    turns.level = (turns.level + 1) % WINDOW_LEVELS
  end
  turns.since, turns.closes = turns.now, RUNNING
end

-- An outsider has won the lock with no offer. Its turn is added to what was left of the stint.
local function onOvertaken(turns)
  turns.since, turns.closes = math.min(2 * turns.now - turns.since - turns.stint, turns.now), TAKEN
  savePace(turns)
end

local function isOfferDue(turns)
  -- Redis's clock may have been set back.
  return math.abs(turns.now - turns.since) >= (hasOutsiders(turns) and turns.stint or BLIND_STINT)
end

-- For a lock that a member has just freed. Says whether it is now on offer.
local function offerIfDue(turns, window)
  resume(turns)
  if isAsked or not isOfferDue(turns) then
    return false
  end
  local isSeen = hasOutsiders(turns)
  turns.level = isSeen and turns.level or 0
  window = math.floor(math.min(window * 2 ^ turns.level, LONGEST_WINDOW))
  turns.stint = isSeen and math.min(window * STINT_PER_WINDOW, LONGEST_STINT) or 0
  turns.since, turns.closes = turns.now, turns.now + window
  savePace(turns)
  -- Where nobody is seen to want it, the first member will do to take it back.
  local first = not isSeen and front(turns)
  local isAwake = first and (subscribers(channelOf(turns, first)) or 0) > 0
  announce(turns, isAwake and LIVELY or window)
  if isAwake then
    publish(channelOf(turns, first), '0')
  end
  return true
end

-- How much longer members are held back, or nil. `wasTaken` says that someone has had the lock.
local function offerLeft(turns, wasTaken)
  local left = turns.closes - turns.now
  if turns.closes > 0 and wasTaken then
    turns.closes = TAKEN
    savePace(turns)
  elseif left > 0 and left <= LONGEST_WINDOW then
    return left - 1
  end
end

-- The lease that a place in the queue would be granted now, or nil if the entry is not a place.
local function leaseFor(turns, place)
  local lease = tonumber(string.match(place, '^%S+ (%d+)$') or '')
  if not lease or lease <= PROVISIONAL_LEASE then
    return lease
  end
  local arrival = tonumber(call('zscore', turns.queue, place) or '0')
  -- Redis's clock may have been set back.
  return math.abs(turns.now - arrival / 1000) < MOMENT and lease or PROVISIONAL_LEASE
end

-- Gives the free lock to a waiter, unless it could not hear of that, and says whether it did.
local function grant(turns, place, lease)
  local owner, channel = string.match(place, '%S+'), channelOf(turns, place)
  if not lease or (subscribers(channel) or 0) == 0 then
    return false
  end
  take(turns.lock, owner, digits(lease))
  publish(channel, owner .. ' ' .. digits(lease))
  return true
end

-- An attempt that finds the lock its own: it was granted, or this is a second copy.
local function claim(keys, owner, lease, tokenTtl)
  prolong(keys[1], lease)
  return drawToken(keys[2], tokenTtl)
end
