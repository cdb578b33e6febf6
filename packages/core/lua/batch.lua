-- Closes every script: runs a batch of actions, each failing alone.
--
-- KEYS    the keys of every action, in order
-- ARGV    the command to publish with, then runs of like actions. A run is a header,
--         "<action> <keys each> <arguments each> <how many>", followed by their arguments.
-- Result  one entry per action: its answer, or its error as a string

local answers, count = {}, 0
local nextKey, nextArgument = 1, 2

while nextArgument <= #ARGV do
  local name, keyCount, argumentCount, repeats = string.match(ARGV[nextArgument], '(%a+) (%d+) (%d+) (%d+)')
  local action = actions[name]
  keyCount, argumentCount = tonumber(keyCount), tonumber(argumentCount)
  nextArgument = nextArgument + 1

  for _ = 1, tonumber(repeats) do
    local keys = { unpack(KEYS, nextKey, nextKey + keyCount - 1) }
    local ok, answer = pcall(action, keys, unpack(ARGV, nextArgument, nextArgument + argumentCount - 1))
    if not ok then
      answer = tostring(failed(answer) and answer.err or answer)
    end
    count = count + 1
    answers[count] = answer
    nextKey, nextArgument = nextKey + keyCount, nextArgument + argumentCount
  end
end

-- ioredis-mock can only return a table that a constructor built.
return { unpack(answers) }
