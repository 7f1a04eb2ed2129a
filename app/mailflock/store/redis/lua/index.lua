-- Goes before each script that uses the index. KEYS[1] is the stream's hash, and ARGV[1] the number of
-- buckets for a stream that has none. The other keys are named after KEYS[1], and so share its cluster slot.

local KEY_BYTES = 5 -- The key of a pin has one more.
local stream = KEYS[1]
local prefix = stream:sub(1, -#'stream' - 1)
local pins, mails, batches, records = prefix .. 'pins', prefix .. 'mails', prefix .. 'batches', prefix .. 'records'
local layout = redis.call('HMGET', stream, 'buckets', 'index', 'former_buckets', 'former_index', 'moved')
local buckets, index = tonumber(layout[1] or ARGV[1]), prefix .. (layout[2] or 'i') .. ':'
local former_buckets, former_index = tonumber(layout[3]), prefix .. (layout[4] or 'i') .. ':'
local moved = tonumber(layout[5])
local call, format, sub, byte, number_in = redis.call, string.format, string.sub, string.byte, struct.unpack

local function place_among(count, name, number)
  local bucket = number % count
  return format('%s%d', name, bucket), format('%d', (number - bucket) / count)
end

-- The hash and the field of a key. During a resize, it is in its former bucket until that has been moved.
local function place(key)
  if #key > KEY_BYTES then return pins, key end
  local number = number_in('>I5', key)
  if former_buckets and number % former_buckets >= moved then
    return place_among(former_buckets, former_index, number)
  end
  return place_among(buckets, index, number)
end

