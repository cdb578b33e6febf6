-- Single flight. Its runner holds a lock's hash, and leaves its result behind. Needs hash.lua.
--
-- Keys    lock; result, the JSON; landed, "<runner> <grace>"; and awaited, which says that somebody
--         waits. The result is anyone's until `grace` of its TTL is left, and from then on only for
--         those who were waiting when it landed. Last comes joined, a hash of call to the `stale`
--         that it was sent, kept until the call shows that it has heard.
-- linger  how long a waiter is given to come for a result

local SHARED, SHARED_AS_BEFORE = 1, 2
local resultSent

-- The runner of the last result, or '', and whether that is still anyone's.
local function lastLanding(keys)
  local runner, grace = string.match(call('get', keys[3]) or '', '^(%S+) (%d+)$')
  return runner or '', runner and call('pttl', keys[3]) > tonumber(grace)
end

-- A result can be large, so a run of callers in one batch is sent it once.
local function share(keys, runner, sharedAs)
  if runner == resultSent then
    return { tonumber(sharedAs), runner, SHARED_AS_BEFORE }
  end
  local text = call('get', keys[2])
  if text then
    resultSent = runner
    return { tonumber(sharedAs), runner, SHARED, text }
  end
end

-- `linger` is 0 for a caller that will not wait. `stale` is what its first refusal gave: any other
-- result has landed since then. `sharedAs` is the attempt result that goes with a shared result.
-- Result: 0 if the caller is to run; a refusal and `stale`; or what `share` gives.
function actions.join(keys, owner, lease, linger, ticket, sharedAs, stale)
  local ttl = leaseLeft(keys[1])
  if ttl and owns(keys[1], owner) then
    return 0
  end
  local runner, isKept = lastLanding(keys)
  -- A waiter whose first refusal was lost must not pass for a new caller, and run again.
  local sentBefore = call('hget', keys[5], ticket)
  local since = stale or sentBefore
  local isNews = since and runner ~= '' and runner ~= since
  local shared = (isKept or isNews) and share(keys, runner, sharedAs)
  if stale and sentBefore then
    call('hdel', keys[5], ticket)
  end
  if shared then
    return shared
  end
  if not ttl then
    take(keys[1], owner, lease)
    return 0
  end
  if linger ~= '0' then
    call('set', keys[4], '1', 'px', digits(ttl + linger))
    if not since then
      call('hset', keys[5], ticket, runner)
      -- Only once, or the calls that never came back would pile up on a busy name.
      if call('pttl', keys[5]) == -1 then
        call('pexpire', keys[5], digits(ttl + linger))
      end
    end
  end
  return { busyFor(ttl), since or runner }
end

-- Keys: lock. Result: 0 or NOT_HELD.
function actions.renew(keys, owner, lease)
  if not owns(keys[1], owner) then
    return NOT_HELD
  end
  prolong(keys[1], lease)
  return 0
end

-- Keys: lock. Ends a flight with no result. Result: how many subscribers heard, or NOT_HELD.
function actions.abandon(keys, owner, channel)
  if call('hdel', keys[1], owner) == 0 then
    return NOT_HELD
  end
  return publish(channel, '0')
end

-- Ends a flight with a result, which is stored only if it may be of use. Result: as for `abandon`.
function actions.land(keys, owner, channel, keep, linger, ranFor, text)
  if not owns(keys[1], owner) then
    return NOT_HELD
  end
  -- After a delete, a full Redis admits the rest. Work that is done must not be done again.
  local isAwaited = call('del', keys[4]) == 1
  -- Word of a waiter can lapse during a long run, as when the runner blocks the loop that they share.
  isAwaited = isAwaited or tonumber(ranFor) >= tonumber(linger)
  local life = math.max(tonumber(keep), isAwaited and tonumber(linger) or 0)
  if life > 0 then
    call('set', keys[2], text, 'px', digits(life))
    call('set', keys[3], owner .. ' ' .. digits(life - keep), 'px', digits(life))
  end
  return actions.abandon(keys, owner, channel)
end
