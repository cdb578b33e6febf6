/** What Redis adds to Lua, on top of a `host` function that runs one command. */
export const LUA_GLOBALS = `
local host, format = host, string.format

redis = { pcall = host, REDIS_VERSION_NUM = 0x070000 }

function redis.call(...)
  local reply = host(...)
  if type(reply) == 'table' and reply.err then
    error(reply)
  end
  return reply
end

-- In WebAssembly, %d has only 32 bits.
function string.format(pattern, ...)
  if pattern == '%d' then
    return format('%.0f', math.modf((...)) + 0)
  end
  assert(not string.find(pattern, '%%%d*[di]'), 'the model has %d only by itself')
  return format(pattern, ...)
end

struct = {}

function struct.pack(layout, ...)
  assert(layout == '>' .. string.rep('I4', select('#', ...)), 'the model packs only >I4')
  local packed = ''
  for _, word in ipairs({ ... }) do
    for shift = 24, 0, -8 do
      packed = packed .. string.char(math.floor(word / 2 ^ shift) % 256)
    end
  end
  return packed
end

-- As in Redis, and so that no run can leave anything to the next.
KEYS, ARGV = {}, {}
setmetatable(_G, {
  __index = function(_, name) error('Script attempted to access nonexistent global ' .. name) end,
  __newindex = function() error('Attempt to modify a readonly table') end,
})
`;
