-- What holders of a read-write lock do. readwrite-line.lua has how they come and go.
--
-- Keys  lock and writeLease, as in holders.lua
-- Every action takes the timeout keys' prefix first. `channel` is the read-write lock's, and
-- `lockChannel` the one that waiters for a plain lock of the same name listen to.
-- @include holders.lua

local WAKE_ONE, WAKE_ALL = '0', '1'

local function publishRelease(message, channel, lockChannel)
  publish(lockChannel, WAKE_ONE)
  return publish(channel, message)
end

-- Readers

local function keepLevel(prefix, reader, level, lease)
  local key = timeoutKey(prefix, reader, level)
  local left = call('pttl', key)
  if left == -2 then
    call('set', key, '1', 'px', lease)
  elseif left < tonumber(lease) then
    -- A full Redis allows this, and would refuse a SET.
    call('pexpire', key, lease)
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

-- With `keep`, the lock stays read that much longer. Returns whether the reader's lease was still
-- running, and a time that a remaining holder has left, or nil if the lock is now free.
local function freeReader(keys, prefix, owner, keep)
  -- First, since once the reader has left this can no longer pause.
  local other = call('hlen', keys[1]) > FEW and longestRead(keys[1], prefix, SAMPLE + 1, true, owner)
  local wasHeld = dropReader(keys[1], prefix, owner)
  if wasHeld and keep then
    addReader(keys, prefix, owner .. ':released', keep)
  end
  return wasHeld, refit(keys, prefix, other ~= NONE and other)
end

-- A writer stays. Result: 1 if anyone was reading, else 0.
function once.forceUnlockRead(keys, prefix, channel, lockChannel)
  local mode = currentMode(keys, prefix)
  if not mode or mode == 'plain' then
    return 0
  end
  if mode == 'read' and call('hlen', keys[1]) > CROWD then
    -- As in Java, their timeout keys are left to run out. One means nothing without its field.
    call('del', keys[1], keys[2])
    publishRelease(WAKE_ONE, channel, lockChannel)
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
    refit(keys, prefix)
    publishRelease(WAKE_ONE, channel, lockChannel)
  end
  return freed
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

-- The writer's own read holds stay. With `keep`, the lock stays written that much longer.
local function freeWriter(keys, prefix, writer, keep)
  if keep then
    local successor = string.sub(writer, 1, -7) .. ':released:write'
    call('hdel', keys[1], writer)
    call('hset', keys[1], successor, '1')
    prolong(keys[1], keep)
    recordWriter(keys, successor, tonumber(keep))
  elseif call('hlen', keys[1]) == 2 then
    return call('del', keys[1], keys[2])
  else
    dropWriter(keys, writer)
  end
  refit(keys, prefix)
end

-- Readers stay. Result: 1 if there was a writer, else 0.
function once.forceUnlockWrite(keys, prefix, channel, lockChannel)
  if currentMode(keys, prefix) ~= 'write' then
    return 0
  end
  local fields, writer = call('hgetall', keys[1]), nil
  for index = 1, #fields, 2 do
    if not isReader(fields[index], fields[index + 1]) and fields[index] ~= 'mode' then
      writer = fields[index]
    end
  end
  freeWriter(keys, prefix, writer or conflict())
  publishRelease(WAKE_ALL, channel, lockChannel)
  return 1
end

-- Result: the writer's lease left (-2 if there is none), 1 if there is one, and its hold count.
function actions.describeWrite(keys, prefix, writer)
  local mode, left = currentMode(keys, prefix)
  if mode ~= 'write' then
    return { -2, 0, 0 }
  end
  return { left, 1, tonumber(call('hget', keys[1], writer) or '0') }
end
