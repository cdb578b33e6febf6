-- Reads who leads an election.
--
-- Keys  lock
-- @include ../primitives/shared/hash.lua

-- Result: a list of the holder's owner, which is empty if there is none.
function actions.leader(keys)
  if leaseLeft(keys[1]) then
    for _, field in ipairs(call('hkeys', keys[1])) do
      -- What `minHold` leaves behind is nobody's.
      if string.sub(field, -9) ~= ':released' then
        return { field }
      end
    end
  end
  return {}
end
