-- Opens the read-write lock's script, as mutex-shortcut.lua does the mutex's. It takes a lock that
-- nobody holds or waits for, and frees one that has a single holder. Anything else changes nothing
-- and falls through to readwrite.lua.

do
  local try, KEYS, ARGV = redis.pcall, KEYS, ARGV
  local lock, header = KEYS[1], ARGV[2]
  local attempt = ARGV[1] == 'unless' and #ARGV == 11 and ARGV[4]
  if attempt == 'acquireRead 7 7 1' then
    local receipt, owner, lease = ARGV[2], ARGV[6], ARGV[7]
    local timeout = ARGV[5] .. owner .. ':rwlock_timeout:1'
    if try('exists', lock, receipt, timeout, KEYS[2], KEYS[3], KEYS[4], KEYS[5]) == 0
      and try('hset', lock, owner, '1', 'mode', 'read') == 2 then
      if try('pexpire', lock, lease) == 1 then
        local written = try('set', timeout, '1', 'px', lease)
        if type(written) ~= 'table' or not written.err then
          return 0
        end
      end
      try('hdel', lock, owner, 'mode')
    end
  elseif attempt == 'acquireWrite 7 7 1' then
    local receipt, writer, lease = ARGV[2], ARGV[6], ARGV[7]
    if try('exists', lock, receipt, KEYS[4], KEYS[5], KEYS[7]) == 0
      and try('hset', lock, writer, '1', 'mode', 'write') == 2 then
      if try('pexpire', lock, lease) == 1 then
        return 0
      end
      try('hdel', lock, writer, 'mode')
    end
  elseif (header == 'releaseRead 3 5 1' or header == 'releaseWrite 3 5 1') and #ARGV == 7 then
    local command, field, reads = ARGV[1], ARGV[4], header == 'releaseRead 3 5 1'
    -- All of a hash that has two fields, in either order, and little of a larger one.
    local found = ARGV[7] == '0' and command ~= 'both' and try('hrandfield', lock, '3', 'withvalues')
    local own = type(found) == 'table' and #found == 4 and (found[1] == field and 1 or 3)
    if own and found[own] == field and found[own + 1] == '1'
      and found[4 - own] == 'mode' and found[5 - own] == (reads and 'read' or 'write')
      and (not reads or try('del', ARGV[3] .. field .. ':rwlock_timeout:1') == 1)
      and type(try('del', lock, KEYS[2])) == 'number' then
      if command == 'auto' then
        command = redis.REDIS_VERSION_NUM and 'spublish' or 'publish'
      end
      try(command, ARGV[6], '0')
      local receivers = try(command, ARGV[5], reads and '0' or '1')
      return type(receivers) == 'number' and receivers or 0
    end
  end
end
