-- Opens the expirable semaphore's script, as mutex-shortcut.lua does the mutex's. It answers a lone
-- request for one permit while none has expired and nobody is in line.
-- Anything else falls through to permits.lua.

do
  local header, id = ARGV[2], ARGV[5]
  local takes = header == 'acquireInLine 2 6 1' and #ARGV == 8
    and not string.find(ARGV[7], 'yields', 1, true) and not string.find(ARGV[7], 'follows', 1, true)
  local gives = header == 'releaseInLine 2 5 1' and #ARGV == 7 and ARGV[1] == 'publish' and ARGV[6] == '0'
  if (takes or gives) and #id == 32 and redis.pcall('exists', ARGV[3]) == 0 then
    local try, counter, held, sub = redis.pcall, KEYS[1], KEYS[2], string.sub
    local text = try('get', counter)
    local free = tonumber(text)
    local time = free and string.format('%d', free) == text and try('time')
    local now = time and time[1] and time[1] * 1000 + math.floor(time[2] / 1000)
    local expired = now and try('zrangebyscore', held, '-inf', string.format('%d', now))
    if expired and next(expired) == nil then
      local member = struct.pack(
        '>I4I4I4I4',
        tonumber(sub(id, 1, 8), 16),
        tonumber(sub(id, 9, 16), 16),
        tonumber(sub(id, 17, 24), 16),
        tonumber(sub(id, 25, 32), 16)
      )
      if takes and free > 0 and try('zadd', held, 'nx', string.format('%d', now + ARGV[6]), member) == 1 then
        if try('incrby', counter, '-1') == free - 1 then
          return { { 0, 0, free - 1, 0 } }
        end
        try('zrem', held, member)
      elseif gives and try('zrem', held, member) == 1 then
        free = try('incrby', counter, '1')
        if type(free) == 'table' then
          return { free.err }
        end
        local receivers = try('publish', ARGV[7], string.format('%d', math.max(free, 0)))
        return type(receivers) == 'number' and receivers or 0
      end
    end
  end
end
