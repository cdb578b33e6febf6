-- What lasting holds and waits put on record. No lock depends on any of it.

-- Result: the time, in digits, alone in an array.
function actions.clock()
  return { digits(milliseconds()) }
end

-- A client's holds are one hash, so that one request keeps any number of them alive.

-- Keys: holds. Then come the thread id, age and note of each. Result: 1 if the key was there, else 0.
function actions.recordHolds(keys, process, ttl, ...)
  local given = { ... }
  local now = #given > 0 and milliseconds()
  local wasThere = call('exists', keys[1])
  local fields = { 'process', process }
  for at = 1, #given, 3 do
    fields[#fields + 1] = given[at]
    fields[#fields + 1] = digits(now - given[at + 1]) .. (given[at + 2] == '' and '' or ' ' .. given[at + 2])
  end
  call('hset', keys[1], unpack(fields))
  prolong(keys[1], ttl)
  return wasThere
end

-- Keys: holds. The process goes with the last hold, unless `keepsProcess` is 1. Result: 0.
function actions.eraseHolds(keys, keepsProcess, ...)
  if ... then
    call('hdel', keys[1], ...)
  end
  if keepsProcess == '0' and call('hlen', keys[1]) == 1 then
    call('del', keys[1])
  end
  return 0
end

-- Keys: holds. Result: the time, the hold's record and the process, which may be empty.
function actions.readHold(keys, thread)
  return { digits(milliseconds()), call('hget', keys[1], thread) or '', call('hget', keys[1], 'process') or '' }
end

-- Keys: where format 1 kept a client's process. Result: that, which may be empty, alone in an array.
function actions.readClient(keys)
  return { call('get', keys[1]) or '' }
end

-- Keys: lock, slip. Result: as for readHold.
function actions.readSlip(keys)
  return { digits(milliseconds()), call('get', keys[2]) or '', '' }
end

-- The owner of a token lock that a thread holds, or nil. Any other token is its holder's secret.
local function ownerInString(lock)
  local token = call('get', lock) or ''
  return string.find(token, '^%x+%-%x+%-8%x+%-%x+%-%x+:%d+') and token or nil
end

local function isHeldBy(lock, field)
  local found = redis.pcall('hexists', lock, field)
  return found == 1 or failed(found) and ownerInString(lock) == field
end

-- Keys: lock. Result: a few of its fields, or a token lock's owner.
function actions.someFields(keys, most)
  local fields = redis.pcall('hrandfield', keys[1], most)
  if failed(fields) then
    return { ownerInString(keys[1]) }
  end
  return { unpack(fields) }
end

-- A board is a hash on which each notice starts with its own expiry.
-- Keys: the lock that it is beside, or else the board again; board.

local function hasLapsed(notice, now)
  return tonumber(string.match(notice, '^%d+')) < now
end

-- Result: 0.
function actions.post(keys, field, text, ttl)
  local now = milliseconds()
  call('hset', keys[2], field, digits(now + ttl) .. ' ' .. text)
  prolong(keys[2], ttl)
  -- What crashed clients left would pile up on a board that never expires.
  local other = call('hrandfield', keys[2], 1, 'withvalues')
  if hasLapsed(other[2], now) then
    call('hdel', keys[2], other[1])
  end
  return 0
end

-- Result: 0.
function actions.unpost(keys, field)
  call('hdel', keys[2], field)
  return 0
end

-- With `ofHolders`, only those whose field starts with one that the lock has.
-- Result: the notices that have not lapsed.
function actions.notices(keys, ofHolders)
  local all, now, found = call('hgetall', keys[2]), milliseconds(), {}
  for at = 1, #all, 2 do
    local counts = not ofHolders or isHeldBy(keys[1], string.match(all[at], '^%S+'))
    if counts and not hasLapsed(all[at + 1], now) then
      found[#found + 1] = all[at + 1]
    end
  end
  return found
end

-- Result: the next cursor or 0, and then some of the notices that have not lapsed.
function actions.someNotices(keys, cursor)
  local page = call('hscan', keys[2], cursor, 'count', 20)
  local found = { page[1] }
  for at = 2, #page[2], 2 do
    if not hasLapsed(page[2][at], milliseconds()) then
      found[#found + 1] = page[2][at]
    end
  end
  return found
end
