-- Comes before every action. A copy of a request can be held up in the network until its sender has
-- given up or even unlocked, and would then take a lock for nobody. So a batch that attempts to
-- acquire names a receipt, which its sender writes if it cannot account for every copy.
--
-- ARGV  for such a batch, 'unless' and the receipt's key, before what batch.lua reads

if ARGV[1] == 'unless' then
  -- An ACL or a migrating slot may keep the key from us, which must not fail the batch.
  if redis.pcall('exists', ARGV[2]) == 1 then
    return {}
  end
  table.remove(ARGV, 1)
  table.remove(ARGV, 1)
end
