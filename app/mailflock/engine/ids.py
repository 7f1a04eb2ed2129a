"""The ids of mails and batches. Users see the stream's name, a hyphen, and 16 hexadecimal digits."""

import re
from functools import partial

from mailflock.kernel import native

ID_BYTES = 8
_PUBLIC_ID = re.compile(rf"(.+)-([0-9a-f]{{{2 * ID_BYTES}}})")

ids_in = partial(native.pieces_of, ID_BYTES)
"""Splits ids that stand one after another."""


def public_id(stream: str, stored: bytes) -> str:
    return f"{stream}-{stored.hex()}"


def split_id(text: str) -> tuple[str, bytes] | None:
    """Returns the stream's name and the stored id, or None if the text is no id."""
    found = _PUBLIC_ID.fullmatch(text)
    return (found[1], bytes.fromhex(found[2])) if found else None


def stored_id(public: str) -> bytes:
    """Returns the stored form of an id that mailflock itself gave."""
    return bytes.fromhex(public.rpartition("-")[2])


SAFE_QUEUE_ID = re.compile(r"(?!ALL$)[A-Za-z0-9]+")
"""A client can post any text as a queue id, and to postsuper, ALL means the whole queue."""
