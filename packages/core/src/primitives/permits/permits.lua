-- The permit-expirable semaphore.
--
-- Keys  the counter of free permits; the sorted set of held permits, each scored with its expiry
-- ids   one or more permit ids of 32 hex digits, joined. The set holds each as 16 bytes.
-- size  the last argument, from a caller that declares one. It limits what that caller is granted,
--       and is not stored: such a semaphore is only the set, which lasts as long as its last permit.
--       A counter under the same name is kept in step, and limits the caller too.
-- @include ../shared/counter.lua
-- @include ../../line/line.lua

local NEVER = 922337203685477

local now = milliseconds()
-- For each name that has been reaped, whether it has a counter.
local isCounted = {}

local function word(ids, at)
  return tonumber(string.sub(ids, at, at + 7), 16)
end

local function membersOf(ids)
  local members = {}
  for at = 1, #ids, 32 do
    members[#members + 1] =
      struct.pack('>I4I4I4I4', word(ids, at), word(ids, at + 8), word(ids, at + 16), word(ids, at + 24))
  end
  return members
end

local function checkMembers(members)
  for _, member in ipairs(members) do
    if #member ~= 16 then
      conflict()
    end
  end
end

local function checkSet(keys)
  checkMembers(call('zrange', keys[2], 0, 0))
end

-- Accounts for permits that have left the set, and with a `channel`, tells waiters.
local function addFreed(keys, channel, count)
  if isCounted[keys[1]] then
    addFree(keys[1], count, channel)
  elseif channel then
    publish(channel, digits(count))
  end
end

-- Gives back the permits that have expired, and says whether the semaphore exists. A set with no
-- counter and no TTL is only what a counter left behind.
local function reap(keys, channel, size)
  if isCounted[keys[1]] then
    return true
  end
  isCounted[keys[1]] = readCounter(keys[1]) ~= nil
  if not isCounted[keys[1]] then
    if not size and call('pttl', keys[2]) < 0 then
      return false
    end
    checkSet(keys)
  end
  local expired = call('zrangebyscore', keys[2], '-inf', digits(now))
  if #expired > 0 then
    checkMembers(expired)
    addFreed(keys, channel, call('zremrangebyscore', keys[2], '-inf', digits(now)))
  end
  return true
end

-- How many permits this caller could take, after a reap.
local function freeFor(keys, size)
  local counted = isCounted[keys[1]] and tonumber(call('get', keys[1]))
  local declared = size and size - call('zcard', keys[2])
  return counted and declared and math.min(counted, declared) or counted or declared or 0
end

-- Under a declared size, makes the set last as long as its last permit. It must not end before a
-- counter either, which would never get those permits back.
local function fitLife(keys, size)
  if isCounted[keys[1]] and not size then
    return
  end
  local last = tonumber(call('zrange', keys[2], -1, -1, 'withscores')[2] or '0')
  local counterLife = call('pttl', keys[1])
  if counterLife == -1 or last >= NEVER then
    call('persist', keys[2])
  elseif last > 0 then
    call('pexpire', keys[2], digits(math.max(last - now, counterLife)))
  end
end

-- Those of the permits that are held, and whether that is all of them.
local function heldAmong(keys, channel, ids, size)
  local members, held = membersOf(ids), {}
  if reap(keys, channel, size) then
    for _, member in ipairs(members) do
      held[#held + 1] = call('zscore', keys[2], member) and member or nil
    end
  end
  return held, #held == #members
end

local function untilNextExpiry(keys)
  local expiry = call('zrange', keys[2], 0, 0, 'withscores')[2]
  return expiry and math.max(math.min(expiry - now, LONGEST_SLEEP), 1) or LONGEST_SLEEP
end

-- A full Redis allows this as a script's first write. Returns how many were held.
local function removeHeld(keys, members)
  local count = 0
  for _, member in ipairs(members) do
    count = count + call('zrem', keys[2], member)
  end
  return count
end

-- Permits can outlive a deleted counter, and still count against the new one.
local function setTotal(keys, channel, permits)
  local free = readCounter(keys[1])
  checkSet(keys)
  addFree(keys[1], permits - call('zcard', keys[2]) - (free or 0), channel)
  if not free and call('pttl', keys[2]) >= 0 then
    call('persist', keys[2])
  end
end

-- Makes the permits that are still held last at least `lease`.
-- Result: 0, or NOT_HELD if fewer than `needed` are.
function actions.renew(keys, channel, ids, lease, needed, size)
  local held = heldAmong(keys, channel, ids, size)
  if #held < tonumber(needed) then
    return NOT_HELD
  end
  -- This removes nothing. A full Redis refuses ZADD as a script's first write, even for a new score.
  call('zrem', keys[2], '')
  for _, member in ipairs(held) do
    call('zadd', keys[2], 'xx', 'gt', digits(now + lease), member)
  end
  -- With no lease this is a look, which a change to the set would prompt again.
  if lease ~= '0' then
    fitLife(keys, size)
  end
  return 0
end

local function openPermits(keys, _, channel, size)
  local permits = { channel = channel }

  function permits.room(ids)
    if not reap(keys, channel, size) or not (size or isCounted[keys[1]]) then
      return UNSIZED
    end
    return math.max(freeFor(keys, size), 0), ids and call('zscore', keys[2], membersOf(string.sub(ids, 1, 32))[1])
  end

  function permits.pause()
    return untilNextExpiry(keys)
  end

  function permits.take(ids, lease)
    local members = membersOf(ids)
    for _, member in ipairs(members) do
      call('zadd', keys[2], digits(now + lease), member)
    end
    local reply = isCounted[keys[1]] and redis.pcall('incrby', keys[1], -#members)
    if failed(reply) then
      -- Scripts do not roll back, and their release would add to a counter that never had them.
      removeHeld(keys, members)
      error(reply.err, 0)
    end
    fitLife(keys, size)
  end

  function permits.renew(ids, lease)
    actions.renew(keys, channel, ids, lease, 0, size)
  end

  -- It frees what it can, but a holder that has lost any of its permits has lost its hold.
  function permits.release(ids)
    local members, exists = membersOf(ids), reap(keys, channel, size)
    local count = removeHeld(keys, members)
    -- Without a semaphore they are only cleared away, which nothing else would do.
    if exists and count > 0 then
      addFreed(keys, count < #members and channel, count)
    end
    return exists and count == #members
  end

  function permits.announce()
    return publish(channel, digits(math.max(freeFor(keys, size), 0)))
  end

  return permits
end

defineLineActions(openPermits)

-- Anyone's release, of 'all' the permits or none, or of 'any' that are held. Result: how many.
function once.releaseById(keys, channel, ids, which, size)
  local held, areAll = heldAmong(keys, channel, ids, size)
  local count = (areAll or which == 'any') and removeHeld(keys, held) or 0
  if count > 0 then
    addFreed(keys, channel, count)
  end
  return count
end

-- A late copy could cut short a lease that was set after it. Result: 1 if the permit is held, else 0.
function once.setLease(keys, channel, id, lease, size)
  local member = heldAmong(keys, channel, id, size)[1]
  if not member then
    return 0
  end
  local before = tonumber(call('zscore', keys[2], member))
  call('zadd', keys[2], 'xx', digits(now + lease), member)
  fitLife(keys, size)
  if now + lease < before then
    -- Waiters are asleep until the old expiry.
    publish(channel, digits(math.max(freeFor(keys, size), 0)))
  end
  return 1
end

-- Result: the lease left, -1 if it has no end, or -2 if the permit is not held.
function actions.leaseLeft(keys, channel, id, size)
  local member = heldAmong(keys, channel, id, size)[1]
  if not member then
    return -2
  end
  local expiry = tonumber(call('zscore', keys[2], member))
  return expiry >= NEVER and -1 or expiry - now
end

-- Result: 1 if there was no semaphore, else 0.
function once.trySet(keys, channel, permits, ttl)
  if readCounter(keys[1]) then
    return 0
  end
  setTotal(keys, channel, permits)
  limitLife(keys[1], ttl)
  return 1
end

-- Result: 0.
function once.set(keys, channel, permits)
  setTotal(keys, channel, permits)
  return 0
end

-- Result: 0.
function once.add(keys, channel, change)
  if reap(keys, channel) and isCounted[keys[1]] then
    addFree(keys[1], tonumber(change), channel)
  elseif change ~= '0' then
    setTotal(keys, channel, change)
  end
  return 0
end

-- Result: the free permits, the held ones, and the size.
function actions.count(keys, channel, size)
  if not reap(keys, channel, size) then
    return { 0, 0, 0 }
  end
  local free, held = freeFor(keys, size), call('zcard', keys[2])
  return { free, held, (size or isCounted[keys[1]]) and free + held or 0 }
end

-- Result: as PTTL.
function actions.lifeLeft(keys)
  local life = lifeOf(keys[1])
  if life ~= -2 then
    return life
  end
  checkSet(keys)
  life = call('pttl', keys[2])
  return life >= 0 and life or -2
end

-- Result: 1 if there is a counter, else 0.
function once.expire(keys, _, ttl)
  if not readCounter(keys[1]) then
    return 0
  end
  checkSet(keys)
  -- The set first: one that outlived the counter would pass for that of a declared size.
  call('pexpire', keys[2], ttl)
  return call('pexpire', keys[1], ttl)
end

-- Result: 1 if the counter had a TTL, else 0.
function once.persist(keys)
  if lifeOf(keys[1]) < 0 then
    return 0
  end
  checkSet(keys)
  call('persist', keys[2])
  return call('persist', keys[1])
end

-- Result: 1 if there was a counter or a permit, else 0.
function once.delete(keys, channel)
  readCounter(keys[1])
  checkSet(keys)
  isCounted[keys[1]] = nil
  if call('del', keys[1], keys[2]) == 0 then
    return 0
  end
  -- Holders are to hear of their loss, and under a declared size, waiters can go ahead.
  publish(channel, '0')
  return 1
end
