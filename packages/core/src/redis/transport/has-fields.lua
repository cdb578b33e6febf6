-- The keys are not declared, because under tracking Redis 7.0 goes through all that are at each read.
--
-- KEYS    one of the keys, for its slot
-- ARGV    the keys, and then a field for each
-- Result  for each key, 1 if it is a hash with that field or a string with that value, else 0

local found, count = {}, #ARGV / 2
for index = 1, count do
  local key, field = ARGV[index], ARGV[count + index]
  found[index] = (redis.pcall('hexists', key, field) == 1 or redis.pcall('get', key) == field) and 1 or 0
end
return found
