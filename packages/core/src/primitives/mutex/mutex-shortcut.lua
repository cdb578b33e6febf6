-- Opens the mutex's script. A batch of one plain request that meets no trouble is answered here,
-- since defining and dispatching the actions takes longer than running one. Anything else changes
-- nothing and falls through to mutex.lua, which does the same and also handles the trouble.
--
-- It runs before void.lua, so that one command can look for the lock and for the receipt.

do
  local try, ARGV, lock = redis.pcall, ARGV, KEYS[1]
  if ARGV[1] == 'unless' and ARGV[4] == 'acquire 1 2 1' and #ARGV == 6 then
    local receipt, owner, lease = ARGV[2], ARGV[5], ARGV[6]
    if try('exists', lock, receipt) == 0 and try('hset', lock, owner, '1') == 1 then
      if try('pexpire', lock, lease) == 1 then
        return 0
      end
      try('hdel', lock, owner)
    end
  elseif ARGV[2] == 'release 1 2 1' and #ARGV == 4 and ARGV[1] ~= 'both' then
    local command, owner, channel = ARGV[1], ARGV[3], ARGV[4]
    if try('hdel', lock, owner) == 1 then
      if command == 'auto' then
        command = redis.REDIS_VERSION_NUM and 'spublish' or 'publish'
      end
      local receivers = try(command, channel, '0')
      return type(receivers) == 'number' and receivers or 0
    end
  end
end
