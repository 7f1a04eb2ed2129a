-- KEYS[1] only leads a cluster to the stream's own server.
-- INFO comes first because our user may not be allowed TIME, but a hosted Redis can leave this field out.
local microseconds = string.match(redis.call('INFO', 'server'), 'server_time_usec:(%d+)')
if microseconds then return microseconds end
local now = redis.call('TIME')
return now[1] .. string.format('%06d', now[2])
