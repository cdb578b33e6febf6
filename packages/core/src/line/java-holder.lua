-- Redisson's owners start with a UUID of version 4. Ours have version 8.
-- Two fields are looked at, since one may be a read-write lock's mode.
local function isHeldByJava(lock)
  for _, field in ipairs(redis.pcall('hrandfield', lock, 2)) do
    if string.find(field, '^%x+%-%x+%-4%x+%-%x+%-%x+:') then
      return true
    end
  end
  return false
end
