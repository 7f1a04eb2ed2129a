"""Decoding and losses on plain arrays of scores. Knows nothing of mail, and does no I/O."""
