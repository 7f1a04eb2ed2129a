"""Makes the keys of a mail's blocks, which are the parts that unrelated mails may share.

A block is a paragraph near the top or the bottom, a subject tag, a picture or a link's domain. The markup
and the links around a paragraph go with it. Each stream learns which blocks are common in it. Only a
gateway's warning that mail comes from outside is guessed before the stream has shown it.
"""

import re
import string
from collections.abc import Mapping, Sequence, Set
from functools import lru_cache
from typing import Literal, NamedTuple, get_args

from xxhash import xxh3_64_intdigest

from mailflock.reading.layout import KEY_BYTES
from mailflock.reading.links import URL
from mailflock.reading.mail import ADDRESS, Attachment

Kind = Literal["text", "subject_tag", "link_domain", "picture"]
KINDS: tuple[Kind, ...] = get_args(Kind)

# A shorter paragraph, such as a name, says too little to matter.
_MIN_LETTERS = 8
_MAX_PARAGRAPH_CHARS = 4000
_MAX_PARAGRAPHS = 1000

_LOWER = bytes.maketrans(string.ascii_uppercase.encode(), string.ascii_lowercase.encode())
_NOT_LETTERS = bytes(set(range(128)) - set(string.ascii_letters.encode()))
_HASH_BITS = 8 * KEY_BYTES - 2
_UNUSED_BITS = 64 - _HASH_BITS

_MAX_WARNING_CHARS = 500
_OUTSIDE = "extern|outside|außerhalb|ausserhalb|extérieur|estern|fuera de|fora da|buiten|внешн|外部|社外"
_LINKS = re.compile("link|attach|anh[aä]ng|lien|enlace|ссылк|リンク|添付|链接|附件")
_FROM_OUTSIDE = re.compile(_OUTSIDE)
_SENDER = re.compile("sender|expéditeur|remitente|remetente|mittente|afzender|отправител|送信[者元]|发件人")
# A phish asks its reader to click.
_ADVICE = re.compile(r"(?:do not|don.t|never|before you|before|avoid)\s+(?:click|open|follow)")
_FIRST_CONTACT = re.compile(r"often get (?:e-?)?mail from")
_WARNING_TAG = re.compile(rf"\W++(?:ext\b|{_OUTSIDE})", re.IGNORECASE)


class Block(NamedTuple):
    key: bytes
    """This is an index key, whose first two bits are the kind."""
    text: str


class LeftOut(NamedTuple):
    """Says which blocks a sketch leaves out, besides those that read like a gateway's warning."""

    common: Set[bytes] = frozenset()
    quoted: Set[bytes] = frozenset()
    """These are the paragraphs of the mail that is answered. All from the first to the last is a quote."""
    struck: Set[bytes] = frozenset()
    """These blocks count even if they read like a gateway's warning."""
    nothing: bool = False
    """If this is true, no block at all is left out, and what attached files say is not used."""


def kind_of(key: bytes) -> Kind:
    return KINDS[key[0] >> 6]


def paragraph_blocks(texts: Sequence[str], places: range, most: int) -> dict[int, Block]:
    """Returns the blocks of the first `most` texts at `places` that make one, by their places.

    Only a paragraph's letters count: not how it is wrapped, and no date, link or address in it.
    """
    blocks: dict[int, Block] = {}
    for at in places[:_MAX_PARAGRAPHS]:
        if len(text := texts[at]) > _MAX_PARAGRAPH_CHARS:
            continue
        said = URL.sub("", text) if "://" in text else text
        said = ADDRESS.sub("", said) if "@" in said else said
        letters = said.replace("\xa0", "").encode(errors="replace").translate(_LOWER, _NOT_LETTERS)
        if len(letters) >= _MIN_LETTERS:
            # The two bits of the kind "text" are zeros.
            blocks[at] = Block((xxh3_64_intdigest(letters) >> _UNUSED_BITS).to_bytes(KEY_BYTES), text)
            if len(blocks) == most:
                break
    return blocks


def paragraph_block(text: str) -> Block | None:
    """Returns the block of a paragraph, or None if that is too short or too long to be one."""
    return paragraph_blocks([text], range(1), 1).get(0)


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


def warnings_among(blocks: Mapping[int, Block], struck: Set[bytes]) -> set[int]:
    """Returns the places of the paragraphs or tags that read like a gateway's warning and are not struck."""
    places = set()
    for at, (key, text) in blocks.items():
        said = text.lower() if len(text) <= _MAX_WARNING_CHARS else ""
        if KINDS[key[0] >> 6] == "subject_tag":
            sign = _WARNING_TAG.match(text)
        elif _LINKS.search(said):
            sign = _ADVICE.search(said) or (_FROM_OUTSIDE.search(said) and _SENDER.search(said))
        else:
            sign = _FIRST_CONTACT.search(said)
        if sign and key not in struck:
            places.add(at)
    return places
