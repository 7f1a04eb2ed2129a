-- ARGV[2]: the ordinary keys, 5 bytes each. ARGV[3]: the keys of pins, 6 bytes each.
-- Returns each key that has ids, followed by them.

local found, count = {}, 0

local function add(key, ids)
  if ids then
    found[count + 1], found[count + 2] = key, ids
    count = count + 2
  end
end

local plain, pinned = ARGV[2], ARGV[3]
for at = 1, #plain, 5 do
  local key = plain:sub(at, at + 4)
  add(key, call('HGET', place(key)))
end
if pinned ~= '' and call('EXISTS', pins) == 1 then
  -- `unpack` takes only so many.
  for start = 1, #pinned, 6000 do
    local keys = {}
    for at = start, math.min(start + 5999, #pinned), 6 do
      keys[#keys + 1] = pinned:sub(at, at + 5)
    end
    for at, ids in ipairs(call('HMGET', pins, unpack(keys))) do add(keys[at], ids) end
  end
end
return found
