-- KEYS[1] only leads a cluster to the stream's own server.
return redis.call('TIME')
