-- Opens the expirable semaphore's script, as mutex-shortcut.lua does the mutex's. It answers a lone
-- request for one permit while none has expired and nobody is in line.
-- Anything else falls through to permits.lua.

do
  local header, id = ARGV[2], ARGV[4]
  local takes = header == 'acquire 2 4 1' and #ARGV == 6
  local gives = header == 'release 2 2 1' and #ARGV == 4 and ARGV[1] == 'publish'
  local suffix = takes and string.match(ARGV[6], '^%S+ %S+ (.*)$')
  takes = takes and not (suffix and redis.pcall('exists', 'leasehold_line' .. suffix) == 1)
  if (takes or gives) and #id == 32 then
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
      if takes and free > 1 and try('zadd', held, 'nx', string.format('%d', now + ARGV[5]), member) == 1 then
        if try('incrby', counter, '-1') == free - 1 then
          return { { 0, free - 1 } }
        end
        try('zrem', held, member)
      elseif gives and try('zrem', held, member) == 1 then
        free = try('incrby', counter, '1')
        if type(free) == 'table' then
          return { free.err }
        end
        local receivers = free > 0 and try('publish', ARGV[3], string.format('%d', free))
        if type(receivers) == 'number' and receivers > 0 then
          noteOutsiders(ARGV[3])
        end
        return { 0 }
      end
    end
  end
end
