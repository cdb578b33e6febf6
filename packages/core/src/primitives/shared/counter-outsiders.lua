-- Notices outsiders, such as Redisson, among a semaphore's waiters. Ours listen on a second channel
-- too. It comes before any shortcut, and so uses nothing of the prelude.

local function shareKey(channel)
  return 'leasehold_share:' .. string.sub(channel, #'redisson_sc:' + 1)
end

-- Says whether there are any, and if so keeps counter-share.lua at work for ten seconds more.
local function noteOutsiders(channel)
  -- A cluster before Redis 7 has no count, and asking for one would show in its ACL log.
  if ARGV[1] == 'auto' and not redis.REDIS_VERSION_NUM then
    return false
  end
  local counts = redis.pcall('pubsub', ARGV[1] == 'publish' and 'numsub' or 'shardnumsub', channel, channel .. ':leasehold')
  if isAsked or not counts[4] or counts[2] <= counts[4] then
    return false
  end
  if redis.pcall('pexpire', shareKey(channel), '10000') == 0 then
    redis.pcall('set', shareKey(channel), '0', 'px', '10000')
  end
  return true
end
