"""Makes the digests that stand for text which may not be kept."""

import hashlib
import re
from functools import lru_cache

_CONCEALED = re.compile("#[0-9a-f]{16}")


@lru_cache(maxsize=4096)
def concealed(text: str) -> str:
    """Returns the digest that stands for an address where no text may be kept."""
    return text if not text or _CONCEALED.fullmatch(text) else "#" + digest(text, 8).hex()


def digest(text: str, size: int) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=size).digest()
