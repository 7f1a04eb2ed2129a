-- One step of laying the index out anew. ARGV[2] is 1 to begin that if ARGV[1] is not the number of buckets.
-- Returns 1 if more remains. Every key has one place at any time, so mail goes on meanwhile.

local KEYS_A_STEP, BUCKETS_A_STEP = 1000, 500

if not former_buckets then
  if ARGV[2] ~= '1' or buckets == tonumber(ARGV[1]) then return 0 end
  call('HSET', stream, 'former_buckets', layout[1], 'former_index', layout[2] or 'i', 'moved', 0,
    'buckets', ARGV[1], 'index', 'i' .. ARGV[1])
  return 1
end

local keys, last = 0, math.min(moved + BUCKETS_A_STEP, former_buckets)
while moved < last and keys < KEYS_A_STEP do
  local name = format('%s%d', former_index, moved)
  local fields = call('HGETALL', name)
  for at = 1, #fields, 2 do
    local hash, field = place_among(buckets, index, tonumber(fields[at]) * former_buckets + moved)
    call('HSET', hash, field, fields[at + 1])
  end
  call('DEL', name)
  moved, keys = moved + 1, keys + #fields / 2
end
if moved < former_buckets then
  call('HSET', stream, 'moved', format('%d', moved))
else
  call('HDEL', stream, 'former_buckets', 'former_index', 'moved')
end
return 1
