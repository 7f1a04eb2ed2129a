-- Applies a Change. Loaded with a first line that says whether it may run when memory is full.
--
-- KEYS: mails, batches, entries, stream, records, then an index bucket for each posting checked or written.
-- ARGV: the stream's number of buckets, then lists, each as its length and its items, in the order read below.
-- Returns the number of mails afterwards, or nil if the window is not as expected.
-- Redis cannot roll a script back, so every check comes before the first write.

local mails, batches, entries, stream, records = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5]
local key_at, arg_at = 5, 1

local function bucket()
  key_at = key_at + 1
  return KEYS[key_at]
end

local function arg()
  arg_at = arg_at + 1
  return ARGV[arg_at]
end

local function length()
  return tonumber(arg())
end

local function without(ids, id)
  local at = ids:find(id, 1, true)
  while at and at % #id ~= 1 do
    at = ids:find(id, at + 1, true)
  end
  return at and ids:sub(1, at - 1) .. ids:sub(at + #id) or ids
end

if redis.call('HGET', stream, 'buckets') ~= ARGV[1] then
  return redis.error_reply('STALE the stream was lost or laid out anew')
end
for _ = 1, length() do
  if (redis.call('HGET', batches, arg()) or '\0\0\0\0'):sub(1, 4) ~= arg() then return nil end
end
for _ = 1, length() do
  if (redis.call('HGET', bucket(), arg()) or '') ~= arg() then return nil end
end
for _ = 1, length() do
  if (redis.call('HGET', records, arg()) or '') ~= arg() then return nil end
end
local dropped = {}
for i = 1, length() do
  dropped[i] = arg()
  if redis.call('HEXISTS', mails, dropped[i]) == 0 then return nil end
end

for _, id in ipairs(dropped) do redis.call('HDEL', mails, id) end
for _ = 1, length() do redis.call('HDEL', batches, arg()) end
for _ = 1, length() do redis.call('ZREM', entries, arg()) end
for _ = 1, length() do redis.call('HSET', mails, arg(), arg()) end
for _ = 1, length() do redis.call('HSET', batches, arg(), arg()) end
for _ = 1, length() do redis.call('ZADD', entries, 0, arg()) end
for _ = 1, length() do
  local key, record = arg(), arg()
  if record == '' then redis.call('HDEL', records, key) else redis.call('HSET', records, key, record) end
end
for _ = 1, length() do
  local key, field, id, keep = bucket(), arg(), arg(), tonumber(arg())
  local ids = without(redis.call('HGET', key, field) or '', id)
  if keep > 0 then ids = (id .. ids):sub(1, keep * #id) end
  if ids == '' then redis.call('HDEL', key, field) else redis.call('HSET', key, field, ids) end
end
return redis.call('HLEN', mails)
