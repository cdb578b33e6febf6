-- The token lock as threads hold it. A hold's token is its owner, which no other hold ever has, so
-- a late or repeated request finds nothing to act on.
--
-- Keys  lock and taker, and for an acquire or a release, the usage that pollers.lua keeps
-- @include token.lua
-- @include pollers.lua

-- Other libraries release without a word. This is how often the quickest, redis-semaphore, looks.
local LOOK_BESIDE_OTHERS = 10
local ON_OFFER = 1

-- `waits` is 0 for a last or only attempt, which takes a free key even while it is on offer.
-- Result: an attempt result, and then ON_OFFER if that is why it is refused.
function actions.acquireHold(keys, owner, lease, waits)
  if call('exists', keys[1]) == 0 then
    local offer = waits == '1' and offerLeft(keys[3]) or 0
    if offer > 0 then
      return { busyFor(offer), ON_OFFER }
    end
    countGrant(keys[3])
  end
  local result = actions.acquire(keys, owner, owner, lease)
  local isAnotherLibrarys = result < 0 and call('exists', keys[2]) == 0
  return isAnotherLibrarys and math.max(result, -LOOK_BESIDE_OTHERS) or result
end

-- Result: 0 or NOT_HELD.
function actions.renew(keys, owner, lease)
  return prolongFor(keys, owner, lease) and 0 or NOT_HELD
end

-- With a `keep` above 0, the lock stays taken that much longer. Result: 0 or NOT_HELD.
function actions.releaseHold(keys, owner, channel, keep)
  if not isHeldBy(keys, owner) then
    return NOT_HELD
  end
  if keep == '0' then
    free(keys, channel)
  else
    -- The first write is one that a full Redis allows.
    call('pexpire', keys[1], keep)
    -- Under another token, so that a late renewal cannot stretch it.
    store(keys, owner .. ':released', owner .. ':released', keep)
  end
  countRelease(keys[3], tonumber(keep))
  return 0
end
