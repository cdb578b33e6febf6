-- Has the clients that wait for a semaphore take turns. A freed permit is not reserved: a client
-- that is not at the front is only told to come back, once the front has had time to attempt.
-- Needs counter-share.lua.
--
-- The line is a sorted set of client ids by arrival in microseconds, whose last three bits say how
-- far that client is from Redis. The pace says until when the front is waited for. Neither is
-- declared: where they are out of reach, whoever asks first is served.
--
-- turn  "<distance> <client id> <what follows the purpose in those keys' names>", or empty for a
--       caller that does not wait. The distance has a plus if more of the client's callers do.

local DISTANCES = 8
local NEAREST_WINDOW = 4
local LINE_GRACE = 1000
local takenFrom = {}

local function lineOf(turn)
  local distance, more, client, suffix = string.match(turn, '^(%d)(%+?) (%S+) (.*)$')
  local queue, pace = 'leasehold_line' .. suffix, 'leasehold_pace' .. suffix .. ':line'
  local channel = 'redisson_sc:' .. string.sub(suffix, 2)
  return { distance = distance, wantsMore = more ~= '', client = client, queue = queue, pace = pace, channel = channel }
end

local function clock()
  local time = call('time')
  return time[1] * 1000000 + time[2]
end

local function stayInLine(line, pause)
  assert(not isAsked, 'The slot is moving')
  local arrival = tonumber(call('zscore', line.queue, line.client) or clock())
  call('zadd', line.queue, digits(arrival - arrival % DISTANCES + line.distance), line.client)
  if not pcall(prolong, line.queue, digits(pause + LINE_GRACE)) then
    call('zrem', line.queue, line.client)
  end
end

-- How much longer the front is waited for. One that has not come in its time is dropped.
local function frontsWindow(line)
  assert(not isAsked, 'The slot is moving')
  local front = call('zrange', line.queue, 0, 0, 'withscores')
  local now, window = math.floor(clock() / 1000), NEAREST_WINDOW * 2 ^ (front[2] % DISTANCES)
  local who, closes = string.match(call('get', line.pace) or '', '^(%S+) (%d+)$')
  if who ~= front[1] then
    call('set', line.pace, front[1] .. ' ' .. digits(now + window), 'px', LINE_GRACE)
    return window
  elseif closes - now > 0 and closes - now <= window then
    return closes - now
  end
  call('zrem', line.queue, front[1])
end

local function countAhead(line)
  local arrival = call('zscore', line.queue, line.client)
  return call('zcount', line.queue, '-inf', arrival and '(' .. arrival or '+inf')
end

-- Each client that is ahead is left as many as this batch takes.
local function waitForOthers(line, spare)
  local share = (takenFrom[line.queue] or 0) + 1
  while countAhead(line) * share > spare do
    local pause = frontsWindow(line)
    if pause then
      stayInLine(line, pause)
      return pause
    end
  end
  if call('zrem', line.queue, line.client) == 1 then
    call('del', line.pace)
  end
  takenFrom[line.queue] = share
  if line.wantsMore then
    stayInLine(line, 0)
  end
end

local function offerLeftFor(line, share)
  return offerLeft(share, math.floor(clock() / 1000), NEAREST_WINDOW * 2 ^ line.distance)
end

local function waitForAll(line, spare)
  local share = shareOf(line.channel)
  local offer = share and spare == 0 and offerLeftFor(line, share)
  if offer then
    stayInLine(line, offer)
    return offer
  end
  local pause = waitForOthers(line, spare)
  if share and not pause then
    onOurTurn(share)
  end
  return pause
end

-- Whether the last permit may pass straight to another caller of the same client.
local function mayHandOver(turn)
  local line = turn ~= '' and lineOf(turn)
  local share = line and noteOutsiders(line.channel) and shareOf(line.channel)
  if share and offerLeftFor(line, share) then
    return false
  elseif share then
    onOurTurn(share)
  end
  return true
end

-- For an attempt that would leave `spare` permits: how long it must wait for others, or nil.
local function deferral(turn, spare)
  local line = turn ~= '' and lineOf(turn)
  local found = line and redis.pcall('exists', line.queue, shareKey(line.channel))
  if found == 1 or found == 2 then
    local ok, pause = pcall(waitForAll, line, spare)
    return ok and pause or nil
  end
end

local function leaveLine(turn, unlessItWantsMore)
  local line = turn ~= '' and lineOf(turn)
  if line and not (unlessItWantsMore and line.wantsMore) and redis.pcall('zrem', line.queue, line.client) == 1 then
    redis.pcall('del', line.pace)
  end
end

-- The result of an attempt that does not fit. While some are free it leaves the line alone: its
-- client may have a smaller request, which would go to the back each time.
-- It ends with a 1 if there are outsiders.
local function refusal(turn, free, pause)
  if free <= 0 and turn ~= '' then
    local line = lineOf(turn)
    pcall(stayInLine, line, pause)
    redis.pcall('del', line.pace)
    local share = shareOf(line.channel)
    if share and (share.closes > 0 or redis.pcall('zrank', line.queue, line.client) == 0) then
      onMissedTurn(share)
    end
    return { -pause, 0, free, share and 1 }
  end
  return { -pause, 0, free }
end

-- For a client whose last waiter has given up. Result: 0.
function actions.leaveLine(_, turn)
  leaveLine(turn)
  return 0
end
