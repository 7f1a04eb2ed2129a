"""A mail's blocks: the parts that unrelated mails may share.

A block is a paragraph near the top or the bottom, a subject tag, a picture or a link's domain. The markup
and the links around a paragraph go with it. Which blocks are common is learned in `window/common.py`.
"""

import string
from functools import lru_cache
from typing import Literal, NamedTuple, get_args

from xxhash import xxh3_64_intdigest

from mailflock.reading.content import URL
from mailflock.reading.mail import ADDRESS, Attachment
from mailflock.reading.sketch import KEY_BYTES

Kind = Literal["text", "subject_tag", "link_domain", "picture"]
KINDS: tuple[Kind, ...] = get_args(Kind)

# A shorter paragraph, such as a name, says too little to matter.
_MIN_LETTERS = 8
_MAX_PARAGRAPH_CHARS = 4000

_LOWER = bytes.maketrans(string.ascii_uppercase.encode(), string.ascii_lowercase.encode())
_NOT_LETTERS = bytes(set(range(128)) - set(string.ascii_letters.encode()))
_HASH_BITS = 8 * KEY_BYTES - 2


class Block(NamedTuple):
    key: bytes
    """An index key, whose first two bits are the kind."""
    text: str


def kind_of(key: bytes) -> Kind:
    return KINDS[key[0] >> 6]


def key_of(kind: Kind, said: bytes) -> bytes:
    return (KINDS.index(kind) << _HASH_BITS | xxh3_64_intdigest(said) >> 64 - _HASH_BITS).to_bytes(KEY_BYTES)


def paragraph_block(text: str) -> Block | None:
    """Only its letters count: not how it is wrapped, and no date, link or address in it."""
    if len(text) > _MAX_PARAGRAPH_CHARS:
        return None
    said = URL.sub("", text) if "://" in text else text
    letters = _letters(ADDRESS.sub("", said) if "@" in said else said)
    return Block(key_of("text", letters), text) if len(letters) >= _MIN_LETTERS else None


def tag_block(tag: str) -> Block:
    return Block(key_of("subject_tag", _letters(tag) or tag.encode(errors="replace")), tag)


@lru_cache(maxsize=1024)
def domain_block(domain: str) -> Block:
    return Block(key_of("link_domain", domain.encode(errors="replace")), domain)


def picture_block(picture: Attachment) -> Block:
    return Block(key_of("picture", picture.content), picture.filename)


def _letters(text: str) -> bytes:
    return text.replace("\xa0", "").encode(errors="replace").translate(_LOWER, _NOT_LETTERS)
