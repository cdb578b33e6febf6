-- How a token lock is shared with pollers: SET NX PX clients that sleep between their attempts.
-- Our waiters hear of a release at once, so under load a poller would never find the key free. Nor
-- can it be seen trying. So after a busy period the key is offered: waiters leave it free for a while.
--
-- Periods are counted from the epoch. That way the keys of one group, even on several servers, are
-- on offer at the same time, as a poller that wants them all needs.
--
-- The usage key is "<period> <held> <takenAt> <offerEnd>": for how long our holds have had the key
-- since that period began, when the latest of them took it, and when the latest offer ends.

-- By default redlock sleeps for up to 300 ms between attempts, and gives up after about 2 s.
local OFFER, PERIOD, BUSY = 320, 1200, 500

local function currentPeriod()
  return math.floor(milliseconds() / PERIOD)
end

local function readUsage(key)
  local period, held, takenAt, offerEnd = string.match(call('get', key) or '', '^(%d+) (%d+) (%d+) (%d+)$')
  return period
    and { period = tonumber(period), held = tonumber(held), takenAt = tonumber(takenAt), offerEnd = tonumber(offerEnd) }
end

local function writeUsage(key, usage, ttl)
  local numbers = { digits(usage.period), digits(usage.held), digits(usage.takenAt), digits(usage.offerEnd) }
  call('set', key, table.concat(numbers, ' '), 'px', digits(ttl))
end

-- For how much longer the key is on offer. The bound is for a clock that has stepped back.
local function offerLeft(key)
  local usage = readUsage(key)
  return usage and math.min(usage.offerEnd - milliseconds(), call('pttl', key)) or 0
end

local function countGrant(key)
  local usage = readUsage(key) or { period = currentPeriod(), held = 0, offerEnd = 0 }
  usage.takenAt = milliseconds()
  writeUsage(key, usage, PERIOD)
end

-- The key will be free in `keep` ms. The first release of a period decides whether to offer it.
local function countRelease(key, keep)
  local freeAt = milliseconds() + keep
  -- Without a record, the hold has lasted for a whole period.
  local usage = readUsage(key) or { period = 0, held = PERIOD, takenAt = freeAt, offerEnd = 0 }
  usage.held = usage.held + math.max(freeAt - usage.takenAt, 0)
  if usage.period ~= currentPeriod() then
    if usage.held >= BUSY then
      usage.offerEnd = freeAt + OFFER
    end
    usage.period, usage.held = currentPeriod(), 0
  end
  writeUsage(key, usage, keep + PERIOD)
end
