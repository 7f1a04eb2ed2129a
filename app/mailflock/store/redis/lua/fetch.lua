-- Reads all that some mails need, in one trip. ARGV[2] has the ids of batches, and ARGV[3] the number of records,
-- whose keys follow. Then come ballots: a byte each for how many batches it elects, for the size of a key and for
-- the size of its sender, and then that sender and the keys.
-- Returns each index key that has ids, followed by them; the batches; and each record's key, followed by it.
--
-- A stored batch is: revision (4 bytes), number of exemplars (1), their ids (8 each), record.

local postings, found, asked = {}, {}, {}
local under, is_read, has_pins = {}, {}, nil

-- Adds the records of a batch's exemplars, then its own, its backlog and its pin.
local function read_batch(id)
  local stored = not is_read[id] and call('HGET', batches, id)
  is_read[id] = true
  if not stored then return end
  local count, ids = byte(stored, 5), {}
  for i = 1, count do ids[i] = sub(stored, 8 * i - 2, 8 * i + 5) end
  local loaded = count > 0 and call('HMGET', mails, unpack(ids)) or {}
  local beside = call('HMGET', records, 'backlog:' .. id, 'pin:' .. id)
  loaded[count + 1], loaded[count + 2], loaded[count + 3] = sub(stored, 6 + 8 * count), beside[1] or '', beside[2] or ''
  found[#found + 1] = loaded
end

local function read_record(key)
  asked[#asked + 1], asked[#asked + 2] = key, call('HGET', records, key) or ''
end

local function ids_under(key)
  local ids = under[key]
  if ids == nil then
    ids = call('HGET', place(key))
    under[key] = ids
    if ids then postings[#postings + 1], postings[#postings + 2] = key, ids end
  end
  return ids
end

-- Votes as kernel/index.c does. The worker votes again, so a difference here could only cost it another trip.
local function elect(ballot, most, size, sender_size)
  local votes, named = {}, {}
  for at = 4 + sender_size, #ballot, size do
    local ids = ids_under(sub(ballot, at, at + size - 1))
    if ids and most > 0 then
      local vote = #ids < 32 and (8 / #ids) ^ 2 or 1 / 256
      for start = 1, #ids, 8 do
        local id = sub(ids, start, start + 7)
        if not votes[id] then named[#named + 1] = id end
        votes[id] = (votes[id] or 0) + vote
      end
    end
  end
  local least
  for _ = 1, math.min(most, #named) do
    local best = named[1]
    for at = 2, #named do
      if votes[named[at]] > votes[best] then best = named[at] end
    end
    least = least or votes[best] / 16
    if votes[best] < least then break end
    votes[best] = -1
    read_batch(best)
    if sender_size > 0 then read_record('tally:' .. best .. sub(ballot, 4, 3 + sender_size)) end
  end
end

for at = 1, #ARGV[2], 8 do read_batch(sub(ARGV[2], at, at + 7)) end
local record_count = tonumber(ARGV[3])
for at = 1, record_count do read_record(ARGV[3 + at]) end
for at = 4 + record_count, #ARGV do
  local most, size, sender_size = byte(ARGV[at], 1, 3)
  local is_of_pins = size > KEY_BYTES
  if is_of_pins and has_pins == nil then has_pins = call('EXISTS', pins) == 1 end
  if has_pins or not is_of_pins then elect(ARGV[at], most, size, sender_size) end
end
return {postings, found, asked}
