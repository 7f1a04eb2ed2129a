"""Redis 7.0 or later, or Valkey, as a store."""
