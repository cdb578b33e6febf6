-- A lock that is passed on by ticket. Meanwhile it is held by a field that only the ticket's secret
-- leads to. Needs a file that defines, for one kind of lock:
--   holds(keys, prefix, field)          whether that field has the lock
--   move(keys, prefix, from, to, ttl)   gives the hold to another field, for exactly `ttl`, and
--                                       answers what a waiter is to be told
--   checkAlone(keys, prefix, field)     raises an error if that field may not be handed off
--   tokenFor(keys, tokenTtl)            the fencing token of a new holder, or 0
--
-- Keys  lock, one more that the kind may need, and the slip: what inspection shows of the ticket,
--       with the ticket's TTL. Then any more of the kind's
-- Every action takes the kind's prefix and the channel first.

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
  local time = call('time')
  local since = time[1] * 1000 + math.floor(time[2] / 1000) - age
  call('set', keys[3], digits(since) .. ' ' .. note, 'px', life)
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
-- Result: a fencing token, 0 or NOT_HELD.
function actions.claim(keys, prefix, channel, owner, lease, tokenTtl, ...)
  if holds(keys, prefix, owner) then
    return tokenFor(keys, tokenTtl)
  end
  for _, field in ipairs({ ... }) do
    if holds(keys, prefix, field) then
      local token = tokenFor(keys, tokenTtl)
      pass(keys, prefix, channel, field, owner, lease)
      return token
    end
  end
  return NOT_HELD
end

-- Gives a claim that nobody heard of back to the ticket, for the time that it has left. Result: 0.
function actions.unclaim(keys, prefix, channel, owner, bearer)
  if holds(keys, prefix, owner) then
    pass(keys, prefix, channel, owner, bearer, digits(math.max(call('pttl', keys[3]), 1)))
  end
  return 0
end
