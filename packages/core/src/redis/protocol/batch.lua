-- Closes every script: runs a batch of actions, each failing alone.
--
-- KEYS    the keys of every action, in order
-- ARGV    the command to publish with, 'replicate' if WAIT will follow, then runs of like actions.
--         A run is a header, "<action> <keys each> <arguments each> <how many>",
--         followed by their arguments.
-- Result  one entry per action: its answer, or its error as a string. A shortcut may give a lone
--         action's integer without the array, which costs both sides less.

-- WAIT covers only what its own connection wrote, and a resent acquire may have written nothing.
-- This writes without changing anything. Returns false if none of the keys exists.
local function touch(keys)
  for _, key in ipairs(keys) do
    local ttl = call('pttl', key)
    if ttl ~= -2 then
      if ttl == -1 then
        -- Changes nothing, but an ACL then refuses it before the key has a TTL to be left with.
        call('persist', key)
      end
      call('pexpire', key, ttl == -1 and RECEIPT_TTL or digits(math.max(ttl, 1)))
      if ttl == -1 then
        call('persist', key)
      end
      return true
    end
  end
  return false
end

local function withReceipt(action)
  return function(keys, ...)
    local earlier = call('get', keys[#keys])
    if earlier then
      return tonumber(earlier)
    end
    local answer = action(keys, ...)
    -- This fails only if Redis is full and the action wrote nothing.
    redis.pcall('set', keys[#keys], digits(answer), 'px', RECEIPT_TTL)
    return answer
  end
end

local answers, count = {}, 0
local mustWrite = ARGV[2] == 'replicate'
local nextKey, nextArgument = 1, mustWrite and 3 or 2

while nextArgument <= #ARGV do
  local shape, name, keyCount, argumentCount, repeats = string.match(ARGV[nextArgument], '((%a+) (%d+) (%d+)) (%d+)')
  local action = actions[name] or withReceipt(once[name])
  keyCount, argumentCount, repeats = tonumber(keyCount), tonumber(argumentCount), tonumber(repeats)
  nextArgument = nextArgument + 1

  local run = repeats > 1 and not mustWrite and runs[shape]
  local done = run and run(answers, nextKey, nextArgument, repeats) or 0
  count, nextKey, nextArgument = count + done, nextKey + done * keyCount, nextArgument + done * argumentCount

  for _ = done + 1, repeats do
    local keys = { unpack(KEYS, nextKey, nextKey + keyCount - 1) }
    local ok, answer = pcall(action, keys, unpack(ARGV, nextArgument, nextArgument + argumentCount - 1))
    if mustWrite and ok and (type(answer) == 'table' and tonumber(answer[1]) or answer) >= 0 then
      local touched, result = pcall(touch, keys)
      if touched then
        mustWrite = not result
      else
        ok, answer = false, result
      end
    end
    if not ok then
      answer = tostring(failed(answer) and answer.err or answer)
      -- A replica has let no action write, so the whole batch can go to the primary instead.
      if string.find(answer, "READONLY You can't write", 1, true) then
        return { err = "READONLY You can't write against a read only replica." }
      end
    end
    count = count + 1
    answers[count] = answer
    nextKey, nextArgument = nextKey + keyCount, nextArgument + argumentCount
  end
end

return answers
