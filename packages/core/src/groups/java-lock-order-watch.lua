-- @include ../line/java-holder.lua

-- Result: 1 or 0.
function actions.isHeldByJava(keys)
  return isHeldByJava(keys[1]) and 1 or 0
end
