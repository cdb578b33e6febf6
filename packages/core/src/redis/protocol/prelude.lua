-- Opens every script. The files after it add actions, and batch.lua runs them.
--
-- An action is called as action(keys, ...arguments) and returns an integer or a flat array, never
-- nil; it fails by raising an error. Any action may run twice, because a request whose answer was
-- lost is sent again, by the transport or by the Redis client.
--
-- An attempt to acquire answers with an attempt result, or an array that starts with one:
--   0 or more   granted (a fenced lock's result is its token)
--   below 0     refused; worth trying again in that many milliseconds even if nothing is published
-- Actions on something already held answer NOT_HELD if it is gone.

local call = redis.call
local actions = {}
-- Actions that would do harm twice. The last key of each is a receipt, where its answer, an integer,
-- is kept for a resend.
local once = {}
-- By "<action> <keys each> <arguments each>", a cheaper way through a run of those. It is called as
-- run(answers, firstKey, firstArgument, size), answers as many as it can from the front, and returns
-- how many. It must not raise an error.
local runs = {}
local NOT_HELD = -1
local RECEIPT_TTL = '3600000'

local function failed(reply)
  return type(reply) == 'table' and reply.err ~= nil
end

-- The key is the application's data.
local function conflict()
  error('KEY_CONFLICT', 0)
end

-- Ends an action that has only tidied up so far, and would block Redis if it went on. The transport
-- sends it again at once.
local function unfinished()
  error('UNFINISHED', 0)
end

-- Lua would print a large number with an exponent.
local function digits(number)
  return string.format('%d', number)
end

local clockReading

-- Redis's clock. It is read once for the whole batch, so that what is found alive stays so until its end.
local function microseconds()
  if not clockReading then
    local time = call('time')
    clockReading = time[1] * 1000000 + time[2]
  end
  return clockReading
end

local function milliseconds()
  return math.floor(microseconds() / 1000)
end

-- Returns how many heard it. Never fails: a user without channel rights must be able to unlock.
local function publish(channel, message)
  local command = ARGV[1]
  if command == 'auto' then
    -- Redis 7 brought both this field and sharded channels.
    command = redis.REDIS_VERSION_NUM and 'spublish' or 'publish'
  elseif command == 'both' then
    redis.pcall('spublish', channel, message)
    command = 'publish'
  end
  local receivers = redis.pcall(command, channel, message)
  return type(receivers) == 'number' and receivers or 0
end

-- The attempt result for a key that lives `ttl` more milliseconds, and is gone one after that.
local function busyFor(ttl)
  return -1 - ttl
end

-- Makes a key live at least `lease` more milliseconds.
local function prolong(key, lease)
  if call('pttl', key) < tonumber(lease) then
    call('pexpire', key, lease)
  end
end

-- Keys: name, receipt. Sent once the answer has arrived and there can be no resend.
function actions.discardReceipt(keys)
  return call('del', keys[2])
end

-- Keys: name, receipt. Stops any copy of a batch that is still to come: see void.lua. Result: 0.
function actions.void(keys)
  call('set', keys[2], '0', 'px', RECEIPT_TTL)
  return 0
end
