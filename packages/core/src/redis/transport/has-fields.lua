-- The keys are not declared, because under tracking Redis 7.0 goes through all that are at each read.
--
-- KEYS    one of the keys, for its slot
-- ARGV    the keys, and then a field for each
-- Result  for each key, 1 if it is a hash with that field or a string with that value, else 0

local found, count = {}, #ARGV / 2
for index = 1, count do
  local key, field = ARGV[index], ARGV[count + index]
  local inHash = redis.pcall('hexists', key, field)
  local isNoHash = type(inHash) == 'table'
  found[index] = (inHash == 1 or isNoHash and redis.pcall('get', key) == field) and 1 or 0
end
return found
