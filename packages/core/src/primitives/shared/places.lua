-- A line of waiters in Redis, whose places lapse unless their attempts keep them alive.
--
-- Waiters come back on the ticks of one grid on Redis's clock, so that a process's attempts share a
-- request. Places lapse on ticks too, so the dead go together and are noticed at once.
--
-- line  two sorted sets of tickets: `queue`, by arrival in microseconds, and `alive`, by expiry in
--       milliseconds

local TICK = 1000
local GRACE = 3 * TICK

local function microseconds()
  local time = call('time')
  return time[1] * 1000000 + time[2]
end

local function milliseconds()
  return math.floor(microseconds() / 1000)
end

local function untilTick(now)
  return TICK - now % TICK
end

-- A waiter that is asleep until the next tick would sleep through the end of such a lease.
local function endsUnnoticed(lease)
  return tonumber(lease) < TICK
end

-- A client's waiters are woken on one channel, whose name ends in the client id that opens a place.
local function listenerOf(place)
  return string.match(place, '^[^:]*')
end

local function leave(line, ticket)
  call('zrem', line.queue, ticket)
  call('zrem', line.alive, ticket)
end

local function front(line)
  return call('zrange', line.queue, 0, 0)[1]
end

-- Drops the waiters whose places have lapsed, and returns the first of the rest.
local function liveFront(line, now)
  for _, ticket in ipairs(call('zrangebyscore', line.alive, '-inf', digits(now))) do
    leave(line, ticket)
  end
  local first = front(line)
  -- If `alive` alone was deleted or evicted, a dead waiter would stay at the front for ever.
  while first and not call('zscore', line.alive, first) do
    leave(line, first)
    first = front(line)
  end
  return first
end

-- Joins the queue or stays in it, and returns the arrival. A waiter that knows its arrival from an
-- earlier reply gets its old place back, if that lapsed or Redis lost it. One below 0 counts back from now.
local function enqueue(line, ticket, arrival, now)
  arrival = tonumber(call('zscore', line.queue, ticket) or arrival)
  if arrival < 0 then
    arrival = microseconds() + arrival
  elseif arrival == 0 then
    local last = call('zrange', line.queue, -1, -1, 'withscores')[2]
    arrival = math.max(microseconds(), tonumber(last or '0') + 1)
  end
  call('zadd', line.queue, digits(arrival), ticket)
  call('pexpire', line.queue, untilTick(now) + GRACE)
  return arrival
end

local function keepPlace(line, ticket, arrival, now)
  local life = untilTick(now) + GRACE
  arrival = enqueue(line, ticket, arrival, now)
  call('zadd', line.alive, digits(now + life), ticket)
  call('pexpire', line.alive, life)
  return arrival
end
