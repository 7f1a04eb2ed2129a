"""The blocks that a stream has in common, and those that an operator has struck from them.

Each has a record, and a mark under its key in the index. So the look-up that a mail makes anyway says which
of its blocks are common, and no worker can go by an old list.
"""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from typing import Literal, TypeVar

import msgspec
from msgspec.structs import replace

from mailflock.engine.ids import ID_BYTES, public_id
from mailflock.engine.member import Member
from mailflock.errors import InputError, NotFoundError
from mailflock.features.audit.trail import Author, Event
from mailflock.kernel import native
from mailflock.reading.blocks import Block, domain_block, paragraph_block, tag_block
from mailflock.reading.digests import concealed
from mailflock.reading.links import registered_domain
from mailflock.reading.masking import masked
from mailflock.reading.text.leaving_out import is_tag
from mailflock.store.change import Posting
from mailflock.store.index import COMMON, STRUCK
from mailflock.store.stream import Stream
from mailflock.store.tables import Table, concealing
from mailflock.store.transaction import Transaction

BlockState = Literal["learned", "added", "struck"]
TypedKind = Literal["text", "subject_tag", "link_domain"]

# Past it, the learned blocks that were seen longest ago go first.
MAX_LEARNED = 10_000
UNSEEN_DAYS = 30
_DAY = 86400
_MAX_TEXT_CHARS = 500
_HOST = re.compile(r"(?:[^\W_][\w-]{0,62}\.){1,8}[^\W\d_][\w-]{1,62}|(?:\d{1,3}\.){3}\d{1,3}")
_EVENTS: dict[str | None, Event] = {"added": "block_added", "struck": "block_struck", None: "block_removed"}


class CommonBlock(msgspec.Struct, frozen=True):
    state: BlockState
    since: float
    last_seen: int
    """The day since 1970."""
    text: str = ""
    """It is empty where none may be stored."""
    by: str = ""
    """The operator who added or struck it."""
    mail_id: bytes = b""
    """The mail that it was learned from."""
    addresses: tuple[str, ...] = ()
    """Digests of that mail's addresses, for erasure."""

    @property
    def mark(self) -> bytes:
        """Returns what stands under its key in the index, which is as long as the id of a batch."""
        return STRUCK if self.state == "struck" else _seen_on(self.last_seen)


_Listed = TypeVar("_Listed", CommonBlock, None)


class _MarkedInTheIndex(Table[CommonBlock]):
    def write(
        self, tx: Transaction, key: bytes, before: CommonBlock | None, after: CommonBlock | None
    ) -> None:
        super().write(tx, key, before, after)
        # The mark takes the place of the batches that were seen with the block.
        tx.change.postings += [
            Posting([key], each.mark, keep) for each, keep in ((before, 0), (after, 1)) if each
        ]


COMMON_BLOCKS = _MarkedInTheIndex(
    "common-block",
    CommonBlock,
    # What an operator has said does not age.
    dated=lambda block: (block.last_seen + 1) * _DAY if block.state == "learned" else None,
    kept=lambda _: UNSEEN_DAYS * _DAY,
    most=lambda _: MAX_LEARNED,
    without_text=concealing(texts=["text"]),
)


def block_typed(kind: TypedKind, text: str) -> Block:
    """Returns the block that an operator typed, or raises `InputError` if the text can be none."""
    text = text.strip().removeprefix("\ufeff")
    if kind == "text":
        if "\n\n" in "\n".join(map(str.strip, text.splitlines())):
            raise InputError("this text has an empty line; add each paragraph on its own")
        block = paragraph_block(text) if any(map(str.isalpha, text)) else None
    elif kind == "subject_tag":
        block = tag_block(text) if is_tag(text) and len(text.splitlines()) == 1 else None
    else:
        block = domain_block(domain) if _is_a_domain(domain := native.domain_of(text)) else None
    if not block:
        wanted = {"text": "a paragraph of 8 to 4,000 letters", "link_domain": "a domain, such as example.org"}
        raise InputError(f"this is not {wanted.get(kind, 'a subject tag, such as [EXTERNAL]')}")
    return block


def add(stream: Stream, block: Block, author: Author, *, keep_text: bool) -> CommonBlock:
    now = stream.now
    added = CommonBlock(
        "added", now, int(now // _DAY), _shortened(block.text) if keep_text else "", author.name
    )
    return stream.transact(lambda tx: _replace(tx, block.key, added, author))


def strike(stream: Stream, key: bytes, author: Author) -> CommonBlock:
    """Makes a block count as a mail's own again. It is not learned a second time."""

    def plan(tx: Transaction) -> CommonBlock:
        return _replace(
            tx, key, replace(_listed(tx, key), state="struck", since=tx.now, by=author.name), author
        )

    return stream.transact(plan)


def forget(stream: Stream, key: bytes, author: Author) -> None:
    """Takes a block off the list. The stream may learn it again."""
    stream.transact(lambda tx: _listed(tx, key) and _replace(tx, key, None, author))


def add_learned(tx: Transaction, key: bytes, text: str, member: Member) -> None:
    if not COMMON_BLOCKS.get(tx, key):
        addresses = tuple(map(concealed, dict.fromkeys(filter(None, member.addresses))))
        block = CommonBlock(
            "learned", tx.now, int(tx.now // _DAY), _shortened(text), "", member.id, addresses
        )
        COMMON_BLOCKS.put(tx, key, block)
        tx.stream.correct_guess({key})


def note_seen(tx: Transaction, keys: Iterable[bytes], postings: Mapping[bytes, bytes]) -> None:
    """Notes once a day that these common blocks are still in use."""
    mark = _seen_on(today := int(tx.now // _DAY))
    for key in keys:
        if (
            mark not in postings.get(key, mark)
            and (block := COMMON_BLOCKS.get(tx, key))
            and block.last_seen < today
        ):
            COMMON_BLOCKS.put(tx, key, replace(block, last_seen=today))


def _is_a_domain(name: str) -> bool:
    """Says whether someone could own the name, as nobody does co.uk."""
    return bool(_HOST.fullmatch(name)) and (name[-1].isdigit() or registered_domain(f"www.{name}") == name)


def _replace(tx: Transaction, key: bytes, after: _Listed, author: Author) -> _Listed:
    was, now = (each.state if each else None for each in (COMMON_BLOCKS.get(tx, key), after))
    COMMON_BLOCKS.put(tx, key, after)
    if was != now:
        # Its id and not its text, which erasure could not take out of the trail.
        note = f"{public_id(tx.name, key.rjust(ID_BYTES, bytes(1)))}, which was {was or 'not listed'}"
        dataclasses.replace(author, note=note).sign(tx, _EVENTS[now])
    return after


def _listed(tx: Transaction, key: bytes) -> CommonBlock:
    if not (block := COMMON_BLOCKS.get(tx, key)):
        raise NotFoundError("this stream has no such common block")
    return block


def _seen_on(day: int) -> bytes:
    return COMMON + day.to_bytes(ID_BYTES - len(COMMON))


def _shortened(text: str) -> str:
    return masked(" ".join(text.split()))[:_MAX_TEXT_CHARS]
