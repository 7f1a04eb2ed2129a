#!lua flags=no-writes
-- KEYS: mails, batches. ARGV: batch ids.
-- Returns, for each batch that exists, the records of its exemplars followed by its own.
--
-- A stored batch is: revision (4 bytes), number of exemplars (1), their ids (8 each), record.

local found = {}
for _, stored in ipairs(redis.call('HMGET', KEYS[2], unpack(ARGV))) do
  if stored then
    local count, ids = stored:byte(5), {}
    for i = 1, count do
      ids[i] = stored:sub(8 * i - 2, 8 * i + 5)
    end
    local loaded = count > 0 and redis.call('HMGET', KEYS[1], unpack(ids)) or {}
    loaded[count + 1] = stored:sub(6 + 8 * count)
    found[#found + 1] = loaded
  end
end
return found
