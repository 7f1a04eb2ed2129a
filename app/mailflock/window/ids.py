"""Ids as users see them: the stream's name, a hyphen, and 16 random hexadecimal digits."""

import re

from mailflock.store.items import ID_BYTES

_PUBLIC_ID = re.compile(rf"(.+)-([0-9a-f]{{{2 * ID_BYTES}}})")


def public_id(stream: str, stored: bytes) -> str:
    return f"{stream}-{stored.hex()}"


def split_id(text: str) -> tuple[str, bytes] | None:
    found = _PUBLIC_ID.fullmatch(text)
    return (found[1], bytes.fromhex(found[2])) if found else None


def stored_id(public: str) -> bytes:
    """Of an id that mailflock itself gave."""
    return bytes.fromhex(public.rpartition("-")[2])
