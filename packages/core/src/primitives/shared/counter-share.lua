-- Evens out a semaphore's permits between us and outsiders, who are in no line and take what they
-- find free. While we lead, the last free permit is on offer to them for a window before we take it.
-- Needs counter-outsiders.lua.
--
-- lead    our grants, less how often they got to the last permit first
-- echo    1 after our grant, when the next refusal may be our own doing
-- level   how often windows have been doubled
-- misses  how many offers in a row nobody took
-- closes  when the open offer ends, or 0
-- opens   when the next may start

local SHARE_FIELDS = { 'lead', 'echo', 'level', 'misses', 'closes', 'opens' }
local LARGEST_LEAD = 8
-- An outsider that releases and takes again at once wins most races, and so has long runs.
local LARGEST_LAG = 64
local SHARE_LEVELS = 6
-- What offers to nobody cost, as one part in so many.
local REST_PER_WINDOW = 8
-- Taking a permit publishes nothing, so an open offer is looked at after this long, then ever less often.
local GLANCE = 2
local LONGEST_REST = 1000

-- Nothing unless outsiders have been seen lately.
local function shareOf(channel)
  local text = redis.pcall('get', shareKey(channel))
  if type(text) ~= 'string' then
    return nil
  end
  local share, nextNumber = { channel = channel }, string.gmatch(text, '-?%d+')
  for _, field in ipairs(SHARE_FIELDS) do
    share[field] = tonumber(nextNumber() or '0')
  end
  return share
end

local function saveShare(share)
  share.lead = math.max(math.min(share.lead, LARGEST_LEAD), -LARGEST_LAG)
  local numbers = {}
  for index, field in ipairs(SHARE_FIELDS) do
    numbers[index] = digits(share[field])
  end
  redis.pcall('set', shareKey(share.channel), table.concat(numbers, ' '), 'xx', 'keepttl')
end

-- For an attempt at the last free permit: when to come back if that is on offer, or nil.
local function offerLeft(share, now, nearestWindow)
  local window = nearestWindow * 2 ^ share.level
  -- Redis's clock may have been set back, so neither time is trusted to be near.
  local rests = share.opens > now and share.opens - now <= LONGEST_REST
  if share.closes > now and share.closes - now <= window then
    return math.min(share.closes - now, math.max(GLANCE, 2 * (window - share.closes + now)))
  elseif share.closes > 0 then
    -- They may be too far away for this window, or want more than is free.
    share.opens = now + math.min(window * math.min(share.misses, REST_PER_WINDOW), LONGEST_REST)
    share.level = (share.level + share.misses % 2) % SHARE_LEVELS
    share.misses, share.closes = share.misses + 1, 0
    saveShare(share)
  elseif share.lead > 0 and not rests and noteOutsiders(share.channel) then
    share.closes, share.echo = now + window, 0
    saveShare(share)
    return GLANCE
  end
end

local function onOurTurn(share)
  share.lead, share.echo = share.lead + 1, 1
  saveShare(share)
end

-- The first of our waiters has found nothing free.
local function onMissedTurn(share)
  if share.echo == 0 then
    share.lead, share.misses, share.closes, share.opens = share.lead - 1, 0, 0, 0
  end
  share.echo = 0
  saveShare(share)
end
