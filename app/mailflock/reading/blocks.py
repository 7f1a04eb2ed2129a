"""Makes the keys of a mail's blocks, which are the parts that unrelated mails may share.

A block is a paragraph near the top or the bottom, a subject tag, a picture or a link's domain. The markup
and the links around a paragraph go with it. Each stream learns which blocks are common in it. Only a
gateway's warning that mail comes from outside is guessed before the stream has shown it.
"""

import re
import string
from functools import lru_cache
from typing import Literal, NamedTuple, get_args

from xxhash import xxh3_64_intdigest

from mailflock.kernel import native
from mailflock.reading.layout import KEY_BYTES
from mailflock.reading.mail import Attachment

Kind = Literal["text", "subject_tag", "link_domain", "picture"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_LOWER = bytes.maketrans(string.ascii_uppercase.encode(), string.ascii_lowercase.encode())
_NOT_LETTERS = bytes(set(range(128)) - set(string.ascii_letters.encode()))
_HASH_BITS = 8 * KEY_BYTES - 2
_UNUSED_BITS = 64 - _HASH_BITS

_OUTSIDE = "extern|outside|außerhalb|ausserhalb|extérieur|estern|fuera de|fora da|buiten|внешн|外部|社外"
_LINKS = ("link", "attach", "anhang", "anhäng", "lien", "enlace", "ссылк", "リンク", "添付", "链接", "附件")
_FROM_OUTSIDE = re.compile(_OUTSIDE)
_SENDER = re.compile("sender|expéditeur|remitente|remetente|mittente|afzender|отправител|送信[者元]|发件人")
# A phish asks its reader to click.
_ADVICE = re.compile(r"(?:do not|don.t|never|before you|before|avoid)\s+(?:click|open|follow)")
_FIRST_CONTACT = re.compile(r"often get (?:e-?)?mail from")
WARNING_TAG = re.compile(rf"\W++(?:ext\b|{_OUTSIDE})", re.IGNORECASE)
WARNING_SIGNS = (*_LINKS, "often get")
"""A paragraph that has none of these needs no closer look."""


class Block(NamedTuple):
    key: bytes
    """This is an index key, whose first two bits are the kind."""
    text: str


class LeftOut(NamedTuple):
    """Says which blocks a sketch leaves out, besides those that read like a gateway's warning."""

    common: frozenset[bytes] = frozenset()
    quoted: frozenset[bytes] = frozenset()
    """These are the paragraphs of the mail that is answered. All from the first to the last is a quote."""
    struck: frozenset[bytes] = frozenset()
    """These blocks count even if they read like a gateway's warning."""
    nothing: bool = False
    """If this is true, no block at all is left out, and what attached files say is not used."""


def kind_of(key: bytes) -> Kind:
    return KINDS[key[0] >> 6]


def paragraph_block(text: str) -> Block | None:
    """Returns the block of a paragraph, or None if that is too short or too long to be one."""
    return Block(key, text) if (key := native.paragraph_key(text)) else None


@lru_cache(maxsize=1024)
def tag_block(tag: str) -> Block:
    letters = tag.replace("\xa0", "").encode(errors="replace").translate(_LOWER, _NOT_LETTERS)
    return Block(_key_of("subject_tag", letters or tag.encode(errors="replace")), tag)


@lru_cache(maxsize=1024)
def domain_block(domain: str) -> Block:
    return Block(_key_of("link_domain", domain.encode(errors="replace")), domain)


def picture_block(picture: Attachment) -> Block:
    return Block(_key_of("picture", picture.content), picture.filename)


def _key_of(kind: Kind, said: bytes) -> bytes:
    return (KINDS.index(kind) << _HASH_BITS | xxh3_64_intdigest(said) >> _UNUSED_BITS).to_bytes(KEY_BYTES)


def is_a_warning(paragraph: str) -> bool:
    """Says whether a paragraph, which is in lower case, reads like a gateway's warning."""
    if not any(map(paragraph.__contains__, _LINKS)):
        return bool(_FIRST_CONTACT.search(paragraph))
    return bool(_ADVICE.search(paragraph) or (_FROM_OUTSIDE.search(paragraph) and _SENDER.search(paragraph)))
