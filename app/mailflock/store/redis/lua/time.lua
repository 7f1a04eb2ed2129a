-- KEYS[1] only leads a cluster to the stream's own server. Unlike TIME, INFO is allowed to our user already.
return string.match(redis.call('INFO', 'server'), 'server_time_usec:(%d+)')
