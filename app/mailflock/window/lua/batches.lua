#!lua flags=no-writes
-- KEYS: mails, batches. ARGV: batch ids.
-- Returns, for each batch that exists, its record followed by the records of its exemplars.
--
-- A stored batch is: revision (4 bytes), number of exemplars (1), their ids (8 each), record.

local found = {}
for _, stored in ipairs(redis.call('HMGET', KEYS[2], unpack(ARGV))) do
  if stored then
    local count = stored:byte(5)
    local loaded = { stored:sub(6 + 8 * count) }
    for i = 1, count do
      loaded[i + 1] = redis.call('HGET', KEYS[1], stored:sub(8 * i - 2, 8 * i + 5))
    end
    found[#found + 1] = loaded
  end
end
return found
