-- The lock as the resource of a waiting line: a fair lock always, and any other once it is contended.
--
-- Keys  lock, and for a fenced lock's attempt, the token key
-- After the line's arguments come the lock's channel; 'fair' or 'plain'; and then for an attempt a
-- fenced lock's `tokenTtl`, or for a release its `keep`, if it has one.
-- @include mutex.lua
-- @include ../shared/exclusive.lua
-- @include ../../line/redisson-queue.lua

-- What a swap answers: how much other clients want the lock.
local UNWANTED, WANTED, WANTED_NOW = 0, 1, 2

local function openMutex(keys, caller, channel, kind, last)
  local lock, mutex = keys[1], openExclusive(keys[1], channel)
  local tokenTtl, keep = caller and last, not caller and last
  mutex.hasPollers = true

  function mutex.token()
    return tokenTtl and drawToken(keys[2], tokenTtl) or 0
  end

  function mutex.release(holder)
    return free(lock, holder, keep)
  end

  return kind == 'fair' and withRedissonQueue(mutex, lock) or mutex
end

defineLineActions(openMutex)

-- The fair lock's, which also wakes the head of Java's queue. Result: as for `forceUnlock`.
function once.forceUnlockFair(keys, channel, readWriteChannel)
  local wasLocked = once.forceUnlock(keys, channel, readWriteChannel)
  openMutex(keys, nil, channel, 'fair').wakeFirstOutsider()
  return wasLocked
end

local function demand(line)
  startMembersClock(loadLine(line), milliseconds())
  beginMembersTurn(line)
  local isDue = isOfferDue(line)
  saveHeader(line)
  return isDue and WANTED_NOW or placeAt(line, 1) and WANTED or UNWANTED
end

-- Puts the lock in the name of a successor that has started already. It is never free in between,
-- and the first write is one that a full Redis allows. `isMember` is as for a release.
-- Result: NOT_HELD, or how much others want it.
function actions.swap(keys, key, window, holder, owner, lease, isMember, channel)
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
  if isMember == '0' then
    return WANTED
  end
  local ok, wanted = pcall(demand, newLine(openMutex(keys, nil, channel), key, window))
  return ok and wanted or WANTED
end
