-- Sets the mark of a stream's format. As a script, it runs on a full Redis too.
return redis.call('HSET', KEYS[1], 'format', ARGV[1])
