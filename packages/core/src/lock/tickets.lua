-- A lock that is passed on by ticket. Meanwhile it is held by a field that only the ticket's secret
-- leads to. Needs a file that defines, for one kind of lock:
--   holds(keys, prefix, field)          whether that field has the lock
--   move(keys, prefix, from, to, ttl)   gives the hold to a field, which may be the same, for exactly
--                                       `ttl`, and answers what a waiter is to be told
--   checkAlone(keys, prefix, field)     raises an error if that field may not be handed off
--   tokenFor(keys, tokenTtl)            the fencing token of a new holder, or 0
--
-- Keys  lock, one more that the kind may need, and the slip: what inspection shows of the ticket,
--       with the ticket's TTL. Last comes the claimant:
--       "<what the ticket had left> <field>" of a claim that is not confirmed yet
-- Every action takes the kind's prefix and the channel first.
--
-- The answer to a claim can be lost, so a claim keeps the time that the ticket had left. The lock
-- gets the claim's own lease only when the claimant confirms that it has heard.

-- The hold count of a claim that is not confirmed. It reads as 1, and whatever lengthens a hold
-- beyond its first lease writes the count anew, so a late confirmation can tell not to cut that short.
local UNCONFIRMED = '01'
-- A claimant that has heard confirms well within this.
local TIME_TO_CONFIRM = 1000
local SPENT, JUST_CLAIMED, IN_DOUBT = 0, 1, 2

-- Waiters are asleep until the old lease ends.
local function pass(keys, prefix, channel, from, to, ttl)
  publish(channel, move(keys, prefix, from, to, ttl))
end

-- Result: 0 or NOT_HELD.
function actions.handOff(keys, prefix, channel, owner, bearer, life, age, note)
  if holds(keys, prefix, bearer) then
    return 0
  end
  if not holds(keys, prefix, owner) then
    return NOT_HELD
  end
  checkAlone(keys, prefix, owner)
  call('set', keys[3], digits(milliseconds() - age) .. ' ' .. note, 'px', life)
  pass(keys, prefix, channel, owner, bearer, life)
  return 0
end

-- Frees the lock from any of the fields. Result: 0.
function actions.revoke(keys, prefix, channel, nobody, ...)
  for _, field in ipairs({ ... }) do
    if holds(keys, prefix, field) then
      pass(keys, prefix, channel, field, nobody, '1')
    end
  end
  call('del', keys[3])
  return 0
end

-- After the ticket's field come those of this call's earlier attempts, whose fate is unknown.
-- Result: an attempt result. If refused, then SPENT; or, while another claim may yet be given back,
-- JUST_CLAIMED or IN_DOUBT.
function actions.claim(keys, prefix, channel, owner, lease, tokenTtl, ...)
  if holds(keys, prefix, owner) then
    return tokenFor(keys, tokenTtl)
  end
  for _, field in ipairs({ ... }) do
    if holds(keys, prefix, field) then
      local token = tokenFor(keys, tokenTtl)
      local left = math.max(call('pttl', keys[3]), 1)
      pass(keys, prefix, channel, field, owner, digits(math.max(left, tonumber(lease))))
      call('hset', keys[1], owner, UNCONFIRMED)
      call('set', keys[4], digits(left) .. ' ' .. owner, 'px', digits(left))
      return token
    end
  end
  local leftThen, claimant = string.match(call('get', keys[4]) or '', '^(%d+) (.+)$')
  if not claimant or not holds(keys, prefix, claimant) then
    return { NOT_HELD, SPENT }
  end
  local left = call('pttl', keys[4])
  return { busyFor(left), tonumber(leftThen) - left < TIME_TO_CONFIRM and JUST_CLAIMED or IN_DOUBT }
end

-- The claimant has heard: the ticket is spent, and the lock has the claim's lease. Result: 0.
function actions.confirm(keys, prefix, channel, owner, lease)
  local wasInDoubt = call('del', keys[3], keys[4]) > 0
  if holds(keys, prefix, owner) and call('hget', keys[1], owner) == UNCONFIRMED then
    pass(keys, prefix, channel, owner, owner, lease)
  elseif wasInDoubt then
    -- Another claim may be waiting to hear what became of this one.
    publish(channel, '1')
  end
  return 0
end

-- Gives a claim that nobody heard of back to the ticket, for the time that it has left. Result: 0.
function actions.unclaim(keys, prefix, channel, owner, bearer)
  if holds(keys, prefix, owner) then
    pass(keys, prefix, channel, owner, bearer, digits(math.max(call('pttl', keys[3]), 1)))
    call('del', keys[4])
  end
  return 0
end
