-- KEYS: mails, batches, records. ARGV: batch ids.
-- Returns, for each batch that exists, the records of its exemplars, then its own, its backlog and its pin.
--
-- A stored batch is: revision (4 bytes), number of exemplars (1), their ids (8 each), record.

local found = {}
for _, id in ipairs(ARGV) do
  local stored = redis.call('HGET', KEYS[2], id)
  if stored then
    local count, ids = stored:byte(5), {}
    for i = 1, count do
      ids[i] = stored:sub(8 * i - 2, 8 * i + 5)
    end
    local loaded = count > 0 and redis.call('HMGET', KEYS[1], unpack(ids)) or {}
    loaded[count + 1] = stored:sub(6 + 8 * count)
    local beside = redis.call('HMGET', KEYS[3], 'backlog:' .. id, 'pin:' .. id)
    loaded[count + 2], loaded[count + 3] = beside[1] or '', beside[2] or ''
    found[#found + 1] = loaded
  end
end
return found
