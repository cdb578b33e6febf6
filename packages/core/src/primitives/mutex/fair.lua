-- The fair lock: the mutex's hash behind a queue. Needs hash.lua, mutex.lua and places.lua.
--
-- Keys   lock, queue, alive, then the token key or the receipt where there is one
-- turns  with a ticket appended, the channel that wakes that waiter alone

local function lineOf(keys)
  return { queue = keys[2], alive = keys[3] }
end

local function wake(turns, ticket)
  if ticket then
    publish(turns .. ticket, '0')
  end
end

local function wakeFront(keys, turns)
  if call('exists', keys[2]) == 1 then
    wake(turns, liveFront(lineOf(keys), milliseconds()))
  end
end

-- Result: an attempt result; if refused, then the arrival, and 1 if this waiter is at the front.
function actions.acquireInTurn(keys, turns, owner, lease, ticket, staying, arrival, tokenTtl)
  local lockKeys, line = { keys[1], keys[4] }, lineOf(keys)
  local ttl = leaseLeft(keys[1])
  local formerFront = front(line)
  if (ttl and owns(keys[1], owner)) or not (ttl or formerFront) then
    return actions.acquire(lockKeys, owner, lease, tokenTtl)
  end

  local now = milliseconds()
  arrival = staying == '1' and keepPlace(line, ticket, arrival, now) or 0
  local first = liveFront(line, now) or ticket
  if first ~= ticket then
    if first ~= formerFront then
      wake(turns, first)
    end
    return { busyFor(untilTick(now)), arrival, 0 }
  end
  if ttl then
    return { busyFor(math.min(ttl, untilTick(now))), arrival, 1 }
  end

  local token = actions.acquire(lockKeys, owner, lease, tokenTtl)
  leave(line, ticket)
  if endsUnnoticed(lease) then
    wake(turns, front(line))
  end
  return token
end

-- Result: as for the mutex's release.
function actions.releaseInTurn(keys, turns, owner, channel, keep)
  local heard = actions.release(keys, owner, channel, keep)
  if heard ~= NOT_HELD then
    wakeFront(keys, turns)
  end
  return heard
end

-- Result: 0.
function actions.withdraw(keys, turns, ticket)
  local line = lineOf(keys)
  local wasFirst = front(line) == ticket
  leave(line, ticket)
  if wasFirst then
    wakeFront(keys, turns)
  end
  return 0
end

-- The queue stays. Result: 1 if there was a lock, else 0.
function actions.forceUnlockInTurn(keys, turns, channel, readWriteChannel)
  local freed = actions.forceUnlock({ keys[1], keys[4] }, channel, readWriteChannel)
  wakeFront(keys, turns)
  return freed
end
