-- Opens the read-write lock's script, as mutex-shortcut.lua does the mutex's. While there is no line,
-- it takes a lock that nobody holds, and frees one that has a single holder. Anything else changes
-- nothing and falls through to readwrite-line.lua.

do
  local try, KEYS, ARGV = redis.pcall, KEYS, ARGV
  local lock, header = KEYS[1], ARGV[2]
  if ARGV[1] == 'unless' and ARGV[4] == 'acquireInLine 3 9 1' and #ARGV == 13 then
    local receipt, owner, lease, side = ARGV[2], ARGV[7], ARGV[8], ARGV[13]
    local field = side == 'write' and owner .. ':write' or owner
    local timeout = ARGV[10] .. owner .. ':rwlock_timeout:1'
    if not string.find(ARGV[9], 'yields', 1, true)
      and try('exists', lock, receipt, timeout, KEYS[2], KEYS[3]) == 0
      and try('hset', lock, field, '1', 'mode', side) == 2 then
      if try('pexpire', lock, lease) == 1 then
        local written = side == 'read' and try('set', timeout, '1', 'px', lease)
        if type(written) ~= 'table' or not written.err then
          -- A reader leaves room for any number of others.
          return side == 'read' and { { 0, 0, 999999999, 0 } } or 0
        end
      end
      try('hdel', lock, field, 'mode')
    end
  elseif (header == 'releaseRead 2 8 1' or header == 'releaseInLine 2 8 1') and #ARGV == 10 and ARGV[6] == '0' then
    local command, side = ARGV[1], ARGV[10]
    local field = side == 'write' and ARGV[5] .. ':write' or ARGV[5]
    -- All of a hash that has two fields, in either order, and little of a larger one.
    local found = command ~= 'both' and try('exists', ARGV[3]) == 0 and try('hrandfield', lock, '3', 'withvalues')
    local own = type(found) == 'table' and #found == 4 and (found[1] == field and 1 or 3)
    if own and found[own] == field and found[own + 1] == '1'
      and found[4 - own] == 'mode' and found[5 - own] == side
      and (side == 'write' or try('del', ARGV[7] .. field .. ':rwlock_timeout:1') == 1)
      and type(try('del', lock, KEYS[2])) == 'number' then
      if command == 'auto' then
        command = redis.REDIS_VERSION_NUM and 'spublish' or 'publish'
      end
      try(command, ARGV[9], '0')
      local receivers = try(command, ARGV[8], side == 'read' and '0' or '1')
      return type(receivers) == 'number' and receivers or 0
    end
  end
end
