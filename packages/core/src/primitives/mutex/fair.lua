-- The fair lock: the mutex's hash behind a queue. Needs java-queue.lua, and turns.lua, which explains
-- most arguments.
--
-- Every waiter has a place, but only a client's first keeps its place alive. The others follow: they
-- are in `queue` alone, and one that reaches the front before its client has spoken for it is dropped.
-- It gets its place back by its arrival.
--
-- Keys    lock, queue, alive, then the token key or the receipt where there is one
-- window  0 where subscribers cannot be counted, and so nothing is granted directly or offered
-- flags   letters: the waiter is (s)taying if refused; has (h)eard an outsider's release

local function queueOf(keys, suffix, channel)
  local line = turnsOf(keys[1], suffix, channel, 'queue')
  line.queue, line.alive = keys[2], keys[3]
  noteJavaQueue(line)
  return line
end

local function wake(line, place)
  if place then
    publish(channelOf(line, place), '0')
  end
end

local function onTaken(line, place, lease)
  leave(line, place)
  leaveJava(line)
  local first = front(line)
  if endsUnnoticed(lease) then
    wake(line, first)
  end
  if first or line.javaFront then
    resume(line)
    savePace(line)
  else
    redis.pcall('del', line.pace)
  end
end

-- Gives the free lock to the waiter at the front, and says whether it could.
local function serve(line, first, window)
  local lease = window ~= '0' and leaseFor(line, first)
  if not grant(line, first, lease) then
    return false
  end
  onTaken(line, first, lease)
  if hasOutsiders(line) then
    announce(line, TICK)
  end
  return true
end

-- The lock has been freed, or its queue has a new front.
local function moveOn(line, window)
  local first = liveFront(line, line.now)
  if not first or leaseLeft(line.lock) or offerLeft(line) or not serve(line, first, window) then
    wake(line, first)
    return false
  end
  return true
end

-- Result: an attempt result; if refused, then whether the waiter is first, and the arrival.
function actions.acquireInTurn(keys, suffix, channel, window, place, lease, arrival, flags, tokenTtl)
  local lockKeys, owner = { keys[1], keys[4] }, string.match(place, '%S+')
  local ttl = leaseLeft(keys[1])
  if not ttl and isUnqueued(keys[2], channel) then
    return actions.acquire(lockKeys, owner, lease, tokenTtl)
  elseif ttl and owns(keys[1], owner) then
    return claim(lockKeys, owner, lease, tokenTtl)
  end

  local line = queueOf(keys, suffix, channel)
  local now, formerFront = line.now, front(line)
  local pause = glanceWithin(line, offerLeft(line, ttl or string.find(flags, 'h', 1, true)))
  if string.find(flags, 's', 1, true) then
    arrival = keepPlace(line, place, arrival, now)
  end
  arrival = math.max(tonumber(arrival), 0)
  local first = liveFront(line, now) or place
  if first ~= place then
    if (ttl or pause or not serve(line, first, window)) and first ~= formerFront then
      wake(line, first)
    end
    return { busyFor(untilTick(now)), 0, arrival }
  end
  if ttl and string.find(flags, 's', 1, true) then
    joinJava(line, ttl)
  end
  if ttl or pause then
    return { busyFor(math.min(ttl or pause, untilTick(now))), 1, arrival }
  end

  local token = actions.acquire(lockKeys, owner, lease, tokenTtl)
  onTaken(line, place, lease)
  return token
end

-- Takes a place behind another of the same client. Result: as for a refused attempt.
function actions.follow(keys, place)
  local now = milliseconds()
  local arrival = enqueue({ queue = keys[2] }, place, 0, now)
  return { busyFor(untilTick(now)), 0, arrival }
end

-- Speaks for a place that followed, without attempting. Result: a refusal, to attempt at once.
function actions.lead(keys, place, arrival)
  return { busyFor(0), 0, keepPlace({ queue = keys[2], alive = keys[3] }, place, arrival, milliseconds()) }
end

-- Result: as for the mutex's release.
function actions.releaseInTurn(keys, suffix, channel, window, owner, keep)
  if keep or isUnqueued(keys[2], channel) then
    local heard = actions.release(keys, owner, channel, keep)
    if keep and heard ~= NOT_HELD then
      local line = queueOf(keys, suffix, channel)
      moveOn(line, window)
      wakeJava(line, true)
    end
    return heard
  end
  if not dropHolder(keys[1], owner) then
    return NOT_HELD
  end
  local line = queueOf(keys, suffix, channel)
  if (window == '0' or not offerIfDue(line, tonumber(window))) and not moveOn(line, window) then
    announce(line, TICK)
  end
  wakeJava(line)
  return 0
end

-- Gives up a place, or what was granted to it. Result: 0.
function actions.leaveQueue(keys, suffix, channel, window, place)
  local line = queueOf(keys, suffix, channel)
  local wasFirst = front(line) == place
  leave(line, place)
  if actions.releaseInTurn(keys, suffix, channel, window, (string.match(place, '%S+'))) == NOT_HELD and wasFirst then
    if not front(line) then
      leaveJava(line)
    end
    moveOn(line, window)
    wakeJava(line)
  end
  return 0
end

-- The queue stays. Result: 1 if there was a lock, else 0.
function actions.forceUnlockInTurn(keys, suffix, channel, _, readWriteChannel)
  local freed = actions.forceUnlock({ keys[1], keys[4] }, channel, readWriteChannel)
  local line = queueOf(keys, suffix, channel)
  moveOn(line, '0')
  wakeJava(line)
  return freed
end
