#!lua flags=no-writes
-- KEYS: the index of pins, then an index bucket for each ordinary key.
-- ARGV: each such key's field in its bucket, then the pins' keys as one string, 6 bytes each.
-- Returns the ids under each key, and leaves out those of the pins' keys if the stream has no pins.

local postings = {}
for i = 2, #KEYS do
  postings[i - 1] = redis.call('HGET', KEYS[i], ARGV[i - 1]) or ''
end
local packed, pinned = ARGV[#ARGV], {}
if packed ~= '' and redis.call('EXISTS', KEYS[1]) == 1 then
  for at = 1, #packed, 6 do
    pinned[#pinned + 1] = packed:sub(at, at + 5)
  end
  for _, ids in ipairs(redis.call('HMGET', KEYS[1], unpack(pinned))) do
    postings[#postings + 1] = ids or ''
  end
end
return postings
