#!lua flags=no-writes
-- KEYS: an index bucket for each key. ARGV: the key's field in that bucket.
-- Returns the ids under each key.

local postings = {}
for i = 1, #KEYS do
  postings[i] = redis.call('HGET', KEYS[i], ARGV[i]) or ''
end
return postings
