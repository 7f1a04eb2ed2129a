-- Applies a Change. Loaded with a first line that says whether it may run when memory is full.
--
-- From ARGV[2] on come lists, each as its length and its items, in the order read below.
-- Returns nil if the window is not as expected. Else the number of mails afterwards, and the record and the
-- backlog of each of the change's batches that has one.
-- Redis cannot roll a script back, so every check comes before the first write.

local entries = prefix .. 'entries'
local arg_at = 1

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

local function put(hash, field, value)
  if value == '' then call('HDEL', hash, field) else call('HSET', hash, field, value) end
end

-- By key: its hash, its field, its ids, and those that it had. Each is read once, and written at the end.
local postings, touched = {}, {}

local function posting(key)
  local known = postings[key]
  if not known then
    local hash, field = place(key)
    local ids = call('HGET', hash, field) or ''
    known = {hash, field, ids, ids}
    postings[key], touched[#touched + 1] = known, known
  end
  return known
end

local added, settled, written = {}, {}, {}
for _ = 1, length() do
  local id, revision, settles, or_backlog = arg(), arg(), tonumber(arg()), arg()
  local stored = call('HGET', batches, id)
  if (stored or '\0\0\0\0'):sub(1, 4) ~= revision then
    if or_backlog == '' or not stored or stored:byte(5) == 0 then return nil end
    added[id] = or_backlog
  end
  if stored then settled[id], written[#written + 1] = settles, id end
end
for _ = 1, length() do
  if posting(arg())[3] ~= arg() then return nil end
end
for _ = 1, length() do
  if (call('HGET', records, arg()) or '') ~= arg() then return nil end
end
local dropped = {}
for i = 1, length() do
  dropped[i] = arg()
  if call('HEXISTS', mails, dropped[i]) == 0 then return nil end
end

-- The stream is new, or Redis came back empty. window.py says why the mark is 3.
if not layout[1] then call('HSET', stream, 'format', 3, 'buckets', ARGV[1]) end
for _, id in ipairs(dropped) do call('HDEL', mails, id) end
for _ = 1, length() do call('HDEL', batches, arg()) end
for _ = 1, length() do
  local entry = arg()
  if not added[entry:sub(-8)] then call('ZREM', entries, entry) end
end
for _ = 1, length() do call('HSET', mails, arg(), arg()) end
for _ = 1, length() do
  local id, record = arg(), arg()
  if not added[id] then call('HSET', batches, id, record) end
end
for _ = 1, length() do
  local entry = arg()
  if not added[entry:sub(-8)] then call('ZADD', entries, '0', entry) end
end
for _ = 1, length() do put(records, arg(), arg()) end

for _ = 1, length() do
  local id, keep, size, keys = arg(), length(), length(), arg()
  for at = 1, added[id] and 0 or #keys, size do
    local known = posting(sub(keys, at, at + size - 1))
    local ids = without(known[3], id)
    known[3] = keep > 0 and sub(id .. ids, 1, keep * 8) or ids
  end
end
for _, known in ipairs(touched) do
  if known[3] ~= known[4] then put(known[1], known[2], known[3]) end
end

local answer = {call('HLEN', mails)}
for _, id in ipairs(written) do
  local before = call('HGET', records, 'backlog:' .. id) or ''
  local after = added[id] and before .. added[id] or before:sub(settled[id] + 1)
  if after ~= before then
    put(records, 'backlog:' .. id, after)
    if after == '' then call('ZREM', entries, 'b' .. id) else call('ZADD', entries, '0', 'b' .. id) end
  end
  if after ~= '' then
    local stored = call('HGET', batches, id)
    answer[#answer + 1] = {stored:sub(6 + 8 * stored:byte(5)), after}
  end
end
return answer
