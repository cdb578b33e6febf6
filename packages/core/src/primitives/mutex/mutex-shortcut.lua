-- Opens the mutex's script. A batch of one plain request that meets no trouble is answered here,
-- since defining and dispatching the actions takes longer than running one. Anything else changes
-- nothing and falls through to mutex.lua, which does the same and also handles the trouble.

do
  local try, header, lock = redis.pcall, ARGV[2], KEYS[1]
  if header == 'acquire 1 2 1' and #ARGV == 4 then
    local owner, lease = ARGV[3], ARGV[4]
    if try('pttl', lock) == -2 and try('hset', lock, owner, '1') == 1 then
      if try('pexpire', lock, lease) == 1 then
        return { 0 }
      end
      try('hdel', lock, owner)
    end
  elseif header == 'release 1 2 1' and #ARGV == 4 and ARGV[1] == 'publish' then
    local owner, channel = ARGV[3], ARGV[4]
    if try('hdel', lock, owner) == 1 then
      local receivers = try('publish', channel, '0')
      return { type(receivers) == 'number' and receivers or 0 }
    end
  elseif header == 'handOver 1 4 1' and #ARGV == 6 then
    local holder, owner, lease = ARGV[3], ARGV[5], ARGV[6]
    local ttl = try('hexists', lock, holder) == 1 and try('pttl', lock)
    if type(ttl) == 'number' and ttl > 0 and ttl <= tonumber(lease) and try('hset', lock, owner, '1') == 1 then
      if try('pexpire', lock, lease) == 1 and try('hdel', lock, holder) == 1 then
        return { { 0, 0 } }
      end
      try('hdel', lock, owner)
    end
  end
end
