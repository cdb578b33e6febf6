-- Makes the Lua of ioredis-mock behave as Redis's does, and gives out `compile`, which runs scripts in
-- it. It cannot mend one thing: a number joined to text with `..` may end in ".0", so scripts spell
-- numbers with `digits`.

-- The time in milliseconds at which the present script began.
local NOW

-- Numbers. This is Lua 5.3 with integers of 32 bits, where Redis has only doubles.

local floor, format, parse, show = math.floor, string.format, tonumber, tostring

local function whole(number)
  return format('%.0f', number < 0 and -floor(-number) or floor(number))
end

function math.floor(number)
  return floor(number) + 0.0
end

function tonumber(value, base)
  local number = parse(base == 16 and '0x' .. value .. 'p0' or value)
  return number and number + 0.0
end

function tostring(value)
  return type(value) == 'number' and value == floor(value) and whole(value) or show(value)
end

function string.format(pattern, ...)
  local values, index = { ... }, 0
  pattern = pattern:gsub('%%[^%a%%]*[%a%%]', function(directive)
    index = index + (directive == '%%' and 0 or 1)
    if directive == '%d' then
      values[index] = whole(values[index] + 0.0)
      return '%s'
    end
  end)
  return format(pattern, unpack(values))
end

struct = {}

function struct.pack(layout, ...)
  local words = { ... }
  for index, word in ipairs(words) do
    words[index] = type(word) == 'number' and word >= 2 ^ 31 and word - 2 ^ 32 or word
  end
  return string.pack(layout:gsub('I4', 'i4'), unpack(words))
end

-- Bytes. The mock stores text, so what is not UTF-8 is stored as hex after a mark.

local HEX_MARK = '\u{FFFF}'

local function toStored(value)
  local text = tostring(value)
  if utf8.len(text) and text:sub(1, #HEX_MARK) ~= HEX_MARK then
    return text
  end
  return HEX_MARK .. text:gsub('.', function(byte)
    return format('%02x', byte:byte())
  end)
end

-- A JavaScript array starts at 0. The mock puts a null there in the outermost one.
local function fromStored(value, null)
  if type(value) == 'string' and value:sub(1, #HEX_MARK) == HEX_MARK then
    return (value:sub(#HEX_MARK + 1):gsub('..', function(hex)
      return string.char(parse(hex, 16))
    end))
  elseif type(value) ~= 'userdata' then
    return value
  elseif rawequal(value, null) then
    return false
  end
  local list = {}
  for index = null and 0 or 1, value.length - 1 do
    list[#list + 1] = fromStored(value[index], null or value[0])
  end
  return list
end

-- Commands

local mockCall = redis.pcall

local function run(command, ...)
  local reply = mockCall(command, ...)
  if type(reply) == 'userdata' and reply[0] == 'error' then
    error('ERR ' .. command .. ' failed in ioredis-mock: ' .. reply[1], 0)
  end
  return fromStored(reply)
end

local function isAmong(word, words)
  return words:find(' ' .. word .. ' ', 1, true) ~= nil
end

local function typeNeededBy(command)
  return command:find('^h') and 'hash'
    or command:find('^z') and 'zset'
    or isAmong(command, ' get getdel getset incr incrby decr decrby append strlen ') and 'string'
    or isAmong(command, ' sadd srem scard smembers sismember spop srandmember sscan ') and 'set'
    or (command:find('^l') or command:find('^rp')) and 'list'
end

local mended = {}

function mended.time()
  return { whole(NOW / 1000), whole(NOW % 1000 * 1000) }
end

-- The mock turns empty text into nil.
function mended.get(key)
  return run('get', key) or run('exists', key) == 1 and ''
end

function mended.hget(key, field)
  return run('hget', key, field) or run('hexists', key, field) == 1 and ''
end

-- It also counts on from text that is no integer.
function mended.incrby(key, change)
  if not (mended.get(key) or '0'):find('^%-?%d+$') then
    error('ERR value is not an integer or out of range', 0)
  end
  return run('incrby', key, change)
end

function mended.hrandfield(key, count, ...)
  return run('hrandfield', key, count, ...) or count ~= nil and {}
end

function mended.type(key)
  return { ok = run('type', key) or 'string' }
end

-- The mock ignores options in lower case.
function mended.set(key, value, ...)
  local options = { ... }
  for index, option in ipairs(options) do
    options[index] = option:upper()
  end
  local reply = run('set', key, value, unpack(options))
  return reply == 'OK' and { ok = reply } or reply
end

-- It also lacks GT and LT.
function mended.zadd(key, ...)
  local words, options, direction, count = { ... }, {}, nil, 0
  while isAmong(words[1]:upper(), ' NX XX CH GT LT ') do
    local option = table.remove(words, 1):upper()
    direction = option == 'GT' and 1 or option == 'LT' and -1 or direction
    options[#options + 1] = option ~= 'GT' and option ~= 'LT' and option or nil
  end
  local last = #options
  for index = 1, #words, 2 do
    local score, member = words[index], words[index + 1]
    local before = direction and run('zscore', key, member)
    if not before or (score - before) * direction > 0 then
      options[last + 1], options[last + 2] = score, member
      count = count + run('zadd', key, unpack(options))
    end
  end
  return count
end

-- The mock's keys are the properties of an object.
local INHERITED = ' __proto__ __defineGetter__ __defineSetter__ __lookupGetter__ __lookupSetter__ constructor'
  .. ' hasOwnProperty isPrototypeOf propertyIsEnumerable toLocaleString toString valueOf '
local COUNTED_BY = { zset = 'zcard', list = 'llen' }

function redis.call(name, ...)
  local command, words = name:lower(), { ... }
  for index, word in ipairs(words) do
    words[index] = toStored(word)
  end
  local key, needed = words[1], typeNeededBy(command)
  if key and not key:find(' ') and isAmong(key, INHERITED) then
    error('ERR ioredis-mock cannot store a key of this name', 0)
  end
  local found = needed and mended.type(key).ok
  if found ~= needed and found ~= 'none' then
    error('WRONGTYPE Operation against a key holding the wrong kind of value', 0)
  end
  local reply
  if mended[command] then
    reply = mended[command](unpack(words))
  else
    reply = run(command, unpack(words))
  end
  -- It keeps these when they have become empty.
  if found ~= 'none' and COUNTED_BY[needed] and run(COUNTED_BY[needed], key) == 0 then
    run('del', key)
  end
  return reply
end

function redis.pcall(...)
  local ok, reply = pcall(redis.call, ...)
  if ok then
    return reply
  end
  return { err = reply }
end

-- The reply, as JSON, since the mock garbles most tables.

local function toJson(value)
  if type(value) == 'number' then
    return whole(value)
  elseif type(value) == 'string' then
    return '"' .. value:gsub('[%c"\\]', function(character)
      return format('\\u%04x', character:byte())
    end) .. '"'
  elseif type(value) ~= 'table' then
    return value and '1' or 'null'
  elseif value.err or value.ok then
    return value.err and error(value.err, 0) or toJson(value.ok)
  end
  local items = {}
  for index, item in ipairs(value) do
    items[index] = toJson(item)
  end
  return '[' .. table.concat(items, ',') .. ']'
end

-- JavaScript calls these, and passes its `this` first.
local function compile(_, source)
  local script = assert(load(source, '=script'))
  return function(_, time, keyCount, ...)
    local words, count = { ... }, parse(keyCount)
    NOW = time + 0.0
    KEYS, ARGV = table.move(words, 1, count, 1, {}), table.move(words, count + 1, #words, 1, {})
    return toJson((script()))
  end
end

-- See `startInterpreter` in ioredis-mock.ts.
mockCall('exists', compile)
error('kept open')
