-- Single flight. Its runner holds a lock's hash, and leaves its result behind.
--
-- Keys    1 lock
--         2 result     the JSON
--         3 landed     "<runner> <grace>". The result is anyone's until `grace` of its TTL is left,
--                      and from then on only for those who were waiting when it landed
--         4 awaited    WAITING while somebody waits for a result, and SERVED while they may still
--                      be coming for the one that has landed
--         5 joined     a hash of call to the `stale` that it was sent, kept until the call shows
--                      that it has heard
--         6 forgotten  the runners, joined by spaces, whose results are only for callers that
--                      were waiting before the last `forget`
-- linger  how long a waiter is given to come for a result
-- @include ../shared/exclusive.lua

local SHARED, SHARED_AS_BEFORE = 'shared', 'as before'
local WAITING, SERVED = '1', '0'
-- The grace of a forgotten result. No TTL is above it, even after Redis's clock has stepped back.
local ALL_ITS_LIFE = '999999999999999'
local resultSent

local function isAmong(runner, runners)
  return type(runners) == 'string' and string.find(' ' .. runners .. ' ', ' ' .. runner .. ' ', 1, true) ~= nil
end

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

-- The runners whose results a caller that comes now must not wait for.
local function staleNow(keys, lastRunner)
  local forgotten = call('get', keys[6])
  return forgotten and lastRunner .. ' ' .. forgotten or lastRunner
end

-- Takes the place of the line's own attempt. `callId` names the call through all its attempts.
-- `stale` is what its first refusal gave: any other runner's result is one that it has waited for.
-- `sharedAs` is the attempt result that goes with a shared result.
-- Result: what `share` gives, or else the line's answer. After a refusal, that ends with `stale`.
function actions.acquireInLine(keys, key, window, owner, lease, standing, channel, linger, callId, sharedAs, stale)
  local caller = readCaller(owner, lease, standing)
  local line = newLine(openFlight(keys, caller, channel), key, window)
  local _, isRunner = line.resource.room(owner)
  local runner, isKept = lastLanding(keys)
  -- A waiter whose first refusal was lost must not pass for a new caller, and run again.
  local sentBefore = call('hget', keys[5], callId)
  local since = stale or sentBefore
  local isNews = since and runner ~= '' and not isAmong(runner, since)
  local shared = not isRunner and (isKept or isNews) and share(keys, runner, sharedAs)
  if stale and sentBefore then
    call('hdel', keys[5], callId)
  end
  if shared then
    pcall(leave, line, caller)
    return shared
  end
  local answer = attempt(line, caller)
  answer[5], answer[6] = 0, since or staleNow(keys, runner)
  if answer[1] < 0 and caller.waits then
    local life = digits(math.max(call('pttl', keys[1]), 0) + linger)
    call('set', keys[4], WAITING, 'px', life)
    if not since then
      call('hset', keys[5], callId, answer[6])
      -- Only once, or the calls that never came back would pile up on a busy name.
      if call('pttl', keys[5]) == -1 then
        call('pexpire', keys[5], life)
      end
    end
  end
  return answer
end

local renewLock, releaseLock = actions.renew, actions.releaseInLine

-- A forgotten run stays so however long it takes. The key is an argument here and in a release,
-- since a moving slot refuses a script that declares an absent key, and that would cost the hold.
function actions.renew(keys, owner, lease, forgottenKey, linger)
  local answer = renewLock(keys, owner, lease)
  if answer == 0 and isAmong(owner, redis.pcall('get', forgottenKey)) then
    prolong(forgottenKey, digits(lease + linger))
  end
  return answer
end

-- If the key names an earlier runner too, it is left to expire: a failover may bring that result back.
local function clearForgotten(forgottenKey, owner)
  if redis.pcall('get', forgottenKey) == owner then
    call('del', forgottenKey)
  end
end

-- Ends a flight without a result.
function actions.releaseInLine(keys, key, window, owner, isMember, channel, forgottenKey)
  local answer = releaseLock(keys, key, window, owner, isMember, channel)
  if answer ~= NOT_HELD then
    clearForgotten(forgottenKey, owner)
  end
  return answer
end

-- Ends a flight with a result, which is stored only if it may be of use. Every waiter then
-- comes for it, so the line goes. Result: 0 or NOT_HELD.
function actions.land(keys, line, owner, channel, keep, linger, ranFor, text)
  if not owns(keys[1], owner) then
    return NOT_HELD
  end
  local isForgotten = isAmong(owner, call('get', keys[6]))
  -- Word of a waiter can lapse during a long run, as when the runner blocks the loop that they share.
  local isAwaited = call('get', keys[4]) == WAITING or tonumber(ranFor) >= tonumber(linger)
  local life = math.max(isForgotten and 0 or tonumber(keep), isAwaited and tonumber(linger) or 0)
  if life > 0 then
    -- A waiter that has yet to come for the last result gets this one instead, and has as long to come.
    life = math.max(life, call('pttl', keys[3]))
    -- After a delete, a full Redis admits the rest. Work that is done must not be done again.
    call('del', keys[2])
    call('set', keys[2], text, 'px', digits(life))
    call('set', keys[3], owner .. ' ' .. (isForgotten and ALL_ITS_LIFE or digits(life - keep)), 'px', digits(life))
  end
  if isAwaited then
    -- Those who came after a `forget` go on waiting, and the next run may end before they look again.
    call('set', keys[4], isForgotten and WAITING or SERVED, 'px', linger)
  end
  clearForgotten(keys[6], owner)
  call('hdel', keys[1], owner)
  redis.pcall('del', line)
  publish(channel, '0')
  return 0
end

-- The owner that holds the name, if that could be a flight's runner, and what is left of its lease.
local function currentRunner(lock)
  local lease = leaseLeft(lock)
  local owner = lease and call('hlen', lock) == 1 and call('hkeys', lock)[1]
  if owner and looksLikeOwner(owner, call('hget', lock, owner)) then
    return owner, lease
  end
end

-- Takes a kept result from later callers. It stays only while a waiter may be coming for it.
local function stopKeeping(keys, runner)
  local life = math.min(call('pttl', keys[4]), call('pttl', keys[3]))
  if life <= 0 then
    return call('del', keys[2], keys[3])
  end
  call('set', keys[3], runner .. ' ' .. ALL_ITS_LIFE, 'px', digits(life))
  call('pexpire', keys[2], digits(life))
end

-- Keeps from later callers every result whose run has begun.
-- Result: 1 if there was a kept result or a run that had not been forgotten yet, else 0.
function once.forget(keys, linger)
  local runner, lease = currentRunner(keys[1])
  local lastRunner, isKept = lastLanding(keys)
  local wasForgotten = runner and isAmong(runner, call('get', keys[6]))
  -- There is no receipt yet, but after a delete a full Redis admits the rest.
  call('del', keys[#keys])
  if isKept then
    stopKeeping(keys, lastRunner)
  end
  local runners, life = { runner }, runner and lease + linger or 0
  local resultLife = lastRunner ~= '' and call('pttl', keys[3]) or 0
  -- A result that stays for its waiters is named too. A later caller may see only the one that
  -- replaces it, and would take it for news if a failover then brought it back.
  if resultLife > 0 then
    table.insert(runners, lastRunner)
    life = math.max(life, resultLife)
  end
  if life > 0 then
    call('set', keys[6], table.concat(runners, ' '), 'px', digits(life))
  end
  return (isKept or runner and not wasForgotten) and 1 or 0
end
