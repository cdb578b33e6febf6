-- The read-write lock. Needs hash.lua, places.lua and holders.lua.
--
-- The sides take turns. A waiting writer holds back new readers; the readers that have waited for
-- one writer are due, and go before the next. Waiting writers go in order of arrival.
--
-- Keys  lock and writeLease, as in holders.lua
--       writers   a sorted set of the waiting writers' tickets by expiry
--       and for attempts and withdrawals:
--       heldBack  a set of the tickets of readers that wait for a writer to have its turn
--       due       a set of the tickets of readers that go next
--       passes    a hash of client id to the last of its tickets that may follow a due reader in
--       writeQueue  a sorted set of the waiting writers' tickets by arrival
-- Every action takes the timeout keys' prefix first. `channel` is the read-write lock's, and
-- `lockChannel` the one that waiters for a plain lock of the same name listen to.

local WAKE_ONE, WAKE_ALL = '0', '1'
-- How long writers stand back for due readers, who may be dead.
local READERS_TURN = 1000

local function writersWait(writers)
  return call('exists', writers) == 1 and call('zcount', writers, '(' .. digits(milliseconds()), '+inf') > 0
end

local function announce(left, message, channel, lockChannel)
  if not left then
    publish(lockChannel, WAKE_ONE)
  end
  return publish(channel, message)
end

-- Readers

local function keepLevel(prefix, reader, level, lease)
  local key = timeoutKey(prefix, reader, level)
  if call('pttl', key) < tonumber(lease) then
    call('set', key, '1', 'px', lease)
  end
end

local function addReader(keys, prefix, reader, lease)
  keepLevel(prefix, reader, 1, lease)
  call('hset', keys[1], reader, '1')
  prolongLock(keys, lease)
end

-- A reader's hold count, or 0 if its lease has run out. Our first level lasts the longest.
local function readCount(lock, prefix, reader)
  local count = call('hget', lock, reader)
  return count and call('exists', timeoutKey(prefix, reader, 1)) == 1 and tonumber(count) or 0
end

local function splitTicket(ticket)
  local client, serial = string.match(ticket, '^(.*):(%d+)$')
  return client, tonumber(serial)
end

-- Only the first of a client's waiting readers attempts. If it is due, then so are those that lined
-- up behind it, whose tickets are older than `newest`.
local function takeTurn(keys, ticket, newest)
  if call('srem', keys[5], ticket) == 1 then
    local client, serial = splitTicket(newest)
    call('hset', keys[6], client, digits(serial))
    call('pexpire', keys[6], READERS_TURN)
    return true
  end
  if not writersWait(keys[3]) then
    return true
  end
  local client, serial = splitTicket(ticket)
  return serial <= tonumber(call('hget', keys[6], client) or '0')
end

local function refuseReader(line, ticket, staying, pause, mode)
  if staying == '1' then
    call('sadd', line, ticket)
    prolong(line, digits(pause + GRACE))
  end
  return { busyFor(pause), 0, mode == 'plain' and 1 or 0 }
end

-- `writer` is the field of the caller's own write hold, or empty. `channel` comes with a short lease.
-- Result: an attempt result; if refused, then 0, and 1 if a plain lock is in the way.
function actions.acquireRead(keys, prefix, owner, lease, ticket, staying, newest, writer, channel)
  local lock = keys[1]
  local mode, left = currentMode(keys, prefix)
  if mode and readCount(lock, prefix, owner) > 0 then
    return 0
  end
  if mode == 'write' and owns(lock, writer) then
    recordWriter(keys, writer, left)
  elseif mode == 'write' or mode == 'plain' then
    return refuseReader(keys[5], ticket, staying, left, mode)
  elseif not takeTurn(keys, ticket, newest) then
    return refuseReader(keys[4], ticket, staying, untilTick(milliseconds()), mode)
  end
  if not mode then
    take(lock, owner, lease)
    call('hset', lock, 'mode', 'read')
  end
  addReader(keys, prefix, owner, lease)
  call('srem', keys[4], ticket)
  -- Writers that stood back for this reader know of no lease.
  if channel and not mode and endsUnnoticed(lease) and writersWait(keys[3]) then
    publish(channel, WAKE_ONE)
  end
  return 0
end

-- Makes the reader's lease last at least `lease`, and the lock as long. Result: 0 or NOT_HELD.
function actions.renewRead(keys, prefix, owner, lease)
  local count = readCount(keys[1], prefix, owner)
  if count == 0 then
    return NOT_HELD
  end
  for level = 1, count do
    keepLevel(prefix, owner, level, lease)
  end
  prolongLock(keys, digits(call('pttl', timeoutKey(prefix, owner, 1))))
  return 0
end

-- Sets the hold count, and renews unless `lease` is 0. Result: 0 or NOT_HELD.
function actions.updateRead(keys, prefix, owner, count, lease)
  local before = readCount(keys[1], prefix, owner)
  if before == 0 then
    return NOT_HELD
  end
  local first = timeoutKey(prefix, owner, 1)
  for level = tonumber(count) + 1, before do
    call('del', timeoutKey(prefix, owner, level))
  end
  call('hset', keys[1], owner, count)
  prolong(first, lease)
  prolongLock(keys, lease)
  for level = before + 1, tonumber(count) do
    keepLevel(prefix, owner, level, digits(math.max(call('pttl', first), 1)))
  end
  return 0
end

-- With `keep`, a stand-in reads on for that long. Result: how many subscribers heard, or NOT_HELD.
function actions.releaseRead(keys, prefix, owner, channel, lockChannel, keep)
  if not owns(keys[1], owner) then
    return NOT_HELD
  end
  -- First, since once the reader has left this can no longer pause.
  local other = call('hlen', keys[1]) > FEW and longestRead(keys[1], prefix, SAMPLE + 1, true, owner)
  local wasHeld = dropReader(keys[1], prefix, owner)
  if wasHeld and keep ~= '0' then
    addReader(keys, prefix, owner .. ':released', keep)
  end
  local left, heard = refit(keys, prefix, other ~= NONE and other), 0
  if not left or (endsUnnoticed(left) and writersWait(keys[3])) then
    heard = announce(left, WAKE_ONE, channel, lockChannel)
  end
  return wasHeld and heard or NOT_HELD
end

-- Result: 0.
function actions.withdrawRead(keys, _, ticket, channel)
  call('srem', keys[4], ticket)
  if call('srem', keys[5], ticket) == 1 and call('exists', keys[5], keys[1]) == 0 then
    publish(channel, WAKE_ONE)
  end
  return 0
end

-- Keys: lock, writeLease, writers, receipt. A writer stays. Result: 1 if anyone was reading, else 0.
function actions.forceUnlockRead(keys, prefix, channel, lockChannel)
  return once(keys[4], function()
    local mode = currentMode(keys, prefix)
    if not mode or mode == 'plain' then
      return 0
    end
    if mode == 'read' and call('hlen', keys[1]) > CROWD then
      -- As in Java, their timeout keys are left to run out. One means nothing without its field.
      call('del', keys[1], keys[2])
      announce(nil, WAKE_ONE, channel, lockChannel)
      return 1
    end
    local fields, readers, freed = call('hgetall', keys[1]), {}, 0
    for index = 1, #fields, 2 do
      if isReader(fields[index], fields[index + 1]) then
        readers[#readers + 1] = fields[index]
      end
    end
    for _, reader in ipairs(readers) do
      freed = dropReader(keys[1], prefix, reader) and 1 or freed
    end
    if freed == 1 then
      announce(refit(keys, prefix), WAKE_ONE, channel, lockChannel)
    end
    return freed
  end)
end

-- Result: the longest lease left (-2 if nobody reads), 1 if anyone does, and the owner's hold count.
function actions.describeRead(keys, prefix, owner)
  local mode = currentMode(keys, prefix)
  local left = mode and mode ~= 'plain' and longestRead(keys[1], prefix, FEW, true) or NONE
  if left == NONE then
    return { -2, 0, 0 }
  end
  if call('hlen', keys[1]) > FEW then
    left = call('pttl', keys[1])
  end
  return { left, 1, readCount(keys[1], prefix, owner) }
end

-- The writer. `writer` is its field.

-- How much longer due readers have to come in, or nil if there are none.
local function readersTurnLeft(due)
  local left = call('pttl', due)
  if left > READERS_TURN then
    call('pexpire', due, READERS_TURN)
  end
  return left >= 0 and math.min(left, READERS_TURN) or nil
end

local function lineOf(keys)
  return { queue = keys[7], alive = keys[3] }
end

-- Result: an attempt result; if refused, then the arrival, and 1 if a plain lock is in the way.
function actions.acquireWrite(keys, prefix, writer, lease, ticket, staying, arrival, channel)
  local lock, heldBack, due, line = keys[1], keys[4], keys[5], lineOf(keys)
  local mode, left = currentMode(keys, prefix)
  if mode == 'write' and owns(lock, writer) then
    return 0
  end
  if not mode or mode == 'read' then
    local turnLeft = readersTurnLeft(due)
    left = left or turnLeft
  end
  if left or front(line) then
    local now = milliseconds()
    arrival = staying == '1' and keepPlace(line, ticket, arrival, now) or 0
    if (liveFront(line, now) or ticket) ~= ticket or left then
      return { busyFor(math.min(left or TICK, untilTick(now))), arrival, mode == 'plain' and 1 or 0 }
    end
    leave(line, ticket)
  end

  take(lock, writer, lease)
  call('hset', lock, 'mode', 'write')
  if call('exists', heldBack) == 1 then
    call('rename', heldBack, due)
  end
  if endsUnnoticed(lease) and call('exists', due, line.queue) > 0 then
    publish(channel, WAKE_ALL)
  end
  return 0
end

-- Result: 0 or NOT_HELD.
function actions.renewWrite(keys, _, writer, lease)
  local recorded, left = recordedWriter(keys)
  if not owns(keys[1], writer) or (recorded and left < 0) then
    return NOT_HELD
  end
  prolong(keys[1], lease)
  if recorded then
    recordWriter(keys, writer, math.max(left, tonumber(lease)))
  end
  return 0
end

-- Sets the hold count, and renews unless `lease` is 0. Result: 0 or NOT_HELD.
function actions.updateWrite(keys, prefix, writer, count, lease)
  if actions.renewWrite(keys, prefix, writer, lease) == NOT_HELD then
    return NOT_HELD
  end
  call('hset', keys[1], writer, count)
  return 0
end

-- The writer's own read holds stay. With `keep`, a stand-in writes on for that long.
-- Result: how many subscribers heard, or NOT_HELD.
function actions.releaseWrite(keys, prefix, writer, channel, lockChannel, keep)
  if not owns(keys[1], writer) then
    return NOT_HELD
  end
  if keep == '0' then
    dropWriter(keys, writer)
  else
    local standIn = string.sub(writer, 1, -7) .. ':released:write'
    call('hdel', keys[1], writer)
    call('hset', keys[1], standIn, '1')
    prolong(keys[1], keep)
    recordWriter(keys, standIn, tonumber(keep))
  end
  local left = refit(keys, prefix)
  -- Waiters for a plain lock, too, must learn that the stand-in's lease is shorter.
  return announce(keep == '0' and left or nil, WAKE_ALL, channel, lockChannel)
end

-- Result: 0.
function actions.withdrawWrite(keys, _, ticket, channel)
  local line = lineOf(keys)
  local wasFirst = liveFront(line, milliseconds()) == ticket
  leave(line, ticket)
  if wasFirst then
    publish(channel, WAKE_ALL)
  end
  return 0
end

-- Keys: lock, writeLease, writers, receipt. Readers stay. Result: 1 if there was a writer, else 0.
function actions.forceUnlockWrite(keys, prefix, channel, lockChannel)
  return once(keys[4], function()
    if currentMode(keys, prefix) ~= 'write' then
      return 0
    end
    local fields, writer = call('hgetall', keys[1]), nil
    for index = 1, #fields, 2 do
      if not isReader(fields[index], fields[index + 1]) and fields[index] ~= 'mode' then
        writer = fields[index]
      end
    end
    actions.releaseWrite(keys, prefix, writer or conflict(), channel, lockChannel, '0')
    return 1
  end)
end

-- Result: the writer's lease left (-2 if there is none), 1 if there is one, and its hold count.
function actions.describeWrite(keys, prefix, writer)
  local mode, left = currentMode(keys, prefix)
  if mode ~= 'write' then
    return { -2, 0, 0 }
  end
  return { left, 1, tonumber(call('hget', keys[1], writer) or '0') }
end
