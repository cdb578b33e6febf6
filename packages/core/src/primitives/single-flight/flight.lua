-- Single flight. Its runner holds a lock's hash, and leaves its result behind.
--
-- Keys    lock; result, the JSON; landed, "<runner> <grace>"; and awaited, which says that somebody
--         waits. The result is anyone's until `grace` of its TTL is left, and from then on only for
--         those who were waiting when it landed. Last comes joined, a hash of call to the `stale`
--         that it was sent, kept until the call shows that it has heard.
-- linger  how long a waiter is given to come for a result
-- @include ../shared/exclusive.lua

local SHARED, SHARED_AS_BEFORE = 'shared', 'as before'
local resultSent

-- The runner of the last result, or '', and whether that is still anyone's.
local function lastLanding(keys)
  local runner, grace = string.match(call('get', keys[3]) or '', '^(%S+) (%d+)$')
  return runner or '', runner and call('pttl', keys[3]) > tonumber(grace)
end

-- A result can be large, so a run of callers in one batch is sent it once.
local function share(keys, runner, sharedAs)
  if runner == resultSent then
    return { tonumber(sharedAs), SHARED_AS_BEFORE, runner }
  end
  local text = call('get', keys[2])
  if text then
    resultSent = runner
    return { tonumber(sharedAs), SHARED, runner, text }
  end
end

local function openFlight(keys, _, channel)
  return openExclusive(keys[1], channel)
end

defineLineActions(openFlight)

-- Takes the place of the line's own attempt. `callId` names the call through all its attempts.
-- `stale` is what its first refusal gave: any other result has landed since then. `sharedAs` is the
-- attempt result that goes with a shared result.
-- Result: what `share` gives, or else the line's answer. After a refusal, that ends with `stale`.
function actions.acquireInLine(keys, key, window, owner, lease, standing, channel, linger, callId, sharedAs, stale)
  local caller = readCaller(owner, lease, standing)
  local line = newLine(openFlight(keys, caller, channel), key, window)
  local _, isRunner = line.resource.room(owner)
  local runner, isKept = lastLanding(keys)
  -- A waiter whose first refusal was lost must not pass for a new caller, and run again.
  local sentBefore = call('hget', keys[5], callId)
  local since = stale or sentBefore
  local isNews = since and runner ~= '' and runner ~= since
  local shared = not isRunner and (isKept or isNews) and share(keys, runner, sharedAs)
  if stale and sentBefore then
    call('hdel', keys[5], callId)
  end
  if shared then
    pcall(leave, line, caller)
    return shared
  end
  local answer = attempt(line, caller)
  if answer[1] < 0 and caller.waits then
    local life = digits(math.max(call('pttl', keys[1]), 0) + linger)
    call('set', keys[4], '1', 'px', life)
    if not since then
      call('hset', keys[5], callId, runner)
      -- Only once, or the calls that never came back would pile up on a busy name.
      if call('pttl', keys[5]) == -1 then
        call('pexpire', keys[5], life)
      end
    end
  end
  answer[5], answer[6] = 0, since or runner
  return answer
end

-- Ends a flight with a result, which is stored only if it may be of use. Every waiter then
-- comes for it, so the line goes. Result: 0 or NOT_HELD.
function actions.land(keys, line, owner, channel, keep, linger, ranFor, text)
  if not owns(keys[1], owner) then
    return NOT_HELD
  end
  -- After a delete, a full Redis admits the rest. Work that is done must not be done again.
  local isAwaited = call('del', keys[4]) == 1
  -- Word of a waiter can lapse during a long run, as when the runner blocks the loop that they share.
  isAwaited = isAwaited or tonumber(ranFor) >= tonumber(linger)
  local life = math.max(tonumber(keep), isAwaited and tonumber(linger) or 0)
  if life > 0 then
    -- A waiter that has yet to come for the last result gets this one instead, and has as long to come.
    life = math.max(life, call('pttl', keys[3]))
    call('set', keys[2], text, 'px', digits(life))
    call('set', keys[3], owner .. ' ' .. digits(life - keep), 'px', digits(life))
  end
  call('hdel', keys[1], owner)
  redis.pcall('del', line)
  publish(channel, '0')
  return 0
end
