-- The plain lock's uncontended acquires and releases, many at a time. Each does what its action in
-- mutex.lua would, and leaves the first one that meets any trouble, and the rest, to that action.
-- @include mutex.lua

runs['acquire 1 2'] = function(answers, firstKey, firstArgument, size)
  local try, KEYS, ARGV, taken = redis.pcall, KEYS, ARGV, {}
  if try('exists', unpack(KEYS, firstKey, firstKey + size - 1)) ~= 0 then
    return 0
  end
  local before = #answers
  for done = 0, size - 1 do
    local lock, at = KEYS[firstKey + done], firstArgument + 2 * done
    if taken[lock] or try('hset', lock, ARGV[at], '1') ~= 1 then
      return done
    end
    if try('pexpire', lock, ARGV[at + 1]) ~= 1 then
      try('hdel', lock, ARGV[at])
      return done
    end
    taken[lock], answers[before + done + 1] = true, 0
  end
  return size
end

runs['release 1 2'] = function(answers, firstKey, firstArgument, size)
  local try, KEYS, ARGV, before = redis.pcall, KEYS, ARGV, #answers
  for done = 0, size - 1 do
    local at = firstArgument + 2 * done
    if try('hdel', KEYS[firstKey + done], ARGV[at]) ~= 1 then
      return done
    end
    answers[before + done + 1] = publish(ARGV[at + 1], '0')
  end
  return size
end
