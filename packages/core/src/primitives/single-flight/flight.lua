-- Single flight. Its runner holds a lock's hash, and leaves its result behind. Needs hash.lua.
--
-- Keys    lock; result, the JSON; landed, "<runner> <grace>"; and awaited, which says that somebody
--         waits. The result is anyone's until `grace` of its TTL is left, and from then on only for
--         those who were waiting when it landed.
-- linger  how long a waiter is given to come for a result

local SHARED, SHARED_AS_BEFORE = 1, 2
local resultSent

-- The runner of the last result, or '', and whether that is still anyone's.
local function lastLanding(keys)
  local runner, grace = string.match(call('get', keys[3]) or '', '^(%S+) (%d+)$')
  return runner or '', runner and call('pttl', keys[3]) > tonumber(grace)
end

-- A result can be large, so a run of callers in one batch is sent it once.
local function share(keys, runner)
  if runner == resultSent then
    return { SHARED_AS_BEFORE, runner }
  end
  local text = call('get', keys[2])
  if text then
    resultSent = runner
    return { SHARED, runner, text }
  end
end

-- `linger` is 0 for a caller that will not wait. `stale` is what its first refusal gave: any other
-- result has landed since then.
-- Result: 0 if the caller is to run; SHARED, the runner and its result; or a refusal and `stale`.
function actions.join(keys, owner, lease, linger, stale)
  local ttl = leaseLeft(keys[1])
  if ttl and owns(keys[1], owner) then
    return 0
  end
  local runner, isKept = lastLanding(keys)
  local isNews = stale and runner ~= '' and runner ~= stale
  local shared = (isKept or isNews) and share(keys, runner)
  if shared then
    return shared
  end
  if not ttl then
    take(keys[1], owner, lease)
    return 0
  end
  if linger ~= '0' then
    call('set', keys[4], '1', 'px', digits(ttl + linger))
  end
  return { busyFor(ttl), runner }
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

-- Ends a flight with a result, which is stored only if it is of use. Result: as for `abandon`.
function actions.land(keys, owner, channel, keep, linger, text)
  if not owns(keys[1], owner) then
    return NOT_HELD
  end
  -- After a delete, a full Redis admits the rest. Work that is done must not be done again.
  local isAwaited = call('del', keys[4]) == 1
  local life = math.max(tonumber(keep), isAwaited and tonumber(linger) or 0)
  if life > 0 then
    call('set', keys[2], text, 'px', digits(life))
    call('set', keys[3], owner .. ' ' .. digits(life - keep), 'px', digits(life))
  end
  return actions.abandon(keys, owner, channel)
end
