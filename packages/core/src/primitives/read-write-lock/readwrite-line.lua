-- The read-write lock as the resource of a strict line. A reader takes up 1 of its room, and a writer
-- all of it, so a waiting writer holds back the readers behind it. The sides take turns, because a
-- new reader's place is right behind the next writer rather than at the back.
--
-- After the line's arguments come the timeout keys' prefix; the two channels; 'read' or 'write'; and
-- then for a reader's attempt its own write hold's field, or for a release its `keep`, if it has one.
-- @include readwrite.lua
-- @include ../../line/line.lua

local ALL = 1000000000

local function openSide(keys, caller, prefix, channel, lockChannel, side, last)
  local lock, resource = keys[1], { channel = channel, offerSize = ALL }
  local ownWriter, keep = caller and last, not caller and last
  local mode, left

  function resource.room(owner)
    mode, left = currentMode(keys, prefix)
    if not mode then
      return ALL
    elseif side == 'write' then
      return mode == 'read' and ALL - 1 or 0, owner and mode == 'write' and owns(lock, owner .. ':write')
    end
    local isUnderOwnWriter = ownWriter and mode == 'write' and owns(lock, ownWriter)
    if isUnderOwnWriter then
      -- Everybody in the line is waiting for this very caller.
      caller.next, caller.waits = true, false
    end
    resource.isDraining = mode == 'read'
    return (mode == 'read' or isUnderOwnWriter) and ALL - 1 or 0, owner and readCount(lock, prefix, owner) > 0
  end

  function resource.pause()
    return left + 1
  end

  function resource.arrival(line, room)
    local position = 1
    while side == 'read' and placeAt(line, position) do
      if line.places[position].size == ALL then
        -- With no room, the writer that it waits for is the one that holds the lock now.
        return line.places[position].arrival + (room > 0 and 1 or -1)
      end
      position = position + 1
    end
  end

  function resource.take(owner, lease, size)
    if size == ALL then
      return take(lock, owner .. ':write', lease, 'write')
    elseif mode == 'write' then
      recordWriter(keys, ownWriter, left)
    elseif not mode then
      take(lock, owner, lease, 'read')
    end
    addReader(keys, prefix, owner, lease)
  end

  function resource.renew(owner, lease)
    if side == 'write' then
      actions.renewWrite(keys, prefix, owner .. ':write', lease)
    end
  end

  function resource.release(owner)
    local isHeld = owns(lock, owner .. ':write')
    if isHeld then
      freeWriter(keys, prefix, owner .. ':write', keep)
    end
    return isHeld
  end

  function resource.announce()
    return publishRelease(side == 'read' and WAKE_ONE or WAKE_ALL, channel, lockChannel)
  end

  return resource
end

defineLineActions(openSide)

-- As `releaseInLine`, but the line moves on only when the last holder has left.
function actions.releaseRead(keys, key, window, owner, isMember, prefix, channel, lockChannel, _, keep)
  if not owns(keys[1], owner) then
    return NOT_HELD
  end
  local wasHeld, left = freeReader(keys, prefix, owner, keep)
  local heard = 0
  if not left then
    heard = passOn(newLine(openSide(keys, nil, prefix, channel, lockChannel, 'read'), key, window), isMember == '1')
  elseif keep then
    -- Waiters are asleep until the longer lease ends.
    heard = publishRelease(WAKE_ONE, channel, lockChannel)
  elseif left < CHECK_IN and redis.pcall('exists', key) == 1 then
    -- A writer that is asleep until its next check-in would sleep through the end of this lease.
    publish(key, digits(left + 1))
  end
  return wasHeld and heard or NOT_HELD
end
