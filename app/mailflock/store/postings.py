"""A posting is the ids last put under an index key, newest first, as one byte string."""

from mailflock.store.items import ID_BYTES

# Of an index key. The few keys that are a byte longer are kept apart from the rest.
KEY_BYTES = 5


def ids_in(posting: bytes) -> list[bytes]:
    return [posting[at : at + ID_BYTES] for at in range(0, len(posting), ID_BYTES)]


def posted(posting: bytes, newest: bytes, keep: int) -> bytes:
    """With `newest` first and no more than `keep` ids, or without it if `keep` is 0."""
    if newest in posting:
        posting = b"".join([other for other in ids_in(posting) if other != newest])
    return (newest + posting)[: keep * ID_BYTES] if keep else posting
