"""Who changed what, and how a request that is sent twice changes it once."""
