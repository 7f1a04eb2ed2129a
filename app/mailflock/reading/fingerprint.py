"""A mail's fingerprint has all that is needed to find and score its batch, and no learned weights."""

from functools import partial
from typing import NamedTuple

from mailflock.kernel import native
from mailflock.reading.layout import FLAGS, KEY_BYTES, SIZES, SPANS

MAX_SUBJECT_CHARS = 120
_SUBJECT_TAGS = SPANS["subject_tags"].start

keys_in = partial(native.pieces_of, KEY_BYTES)
"""Splits index keys that stand one after another."""


class Fingerprint(NamedTuple):
    views: bytes
    """They are laid out as `layout.VIEWS` says."""
    packed_keys: bytes
    subject: str
    """This is the only readable text. It is masked, and is empty where none may be stored."""

    @property
    def keys(self) -> list[bytes]:
        """Returns the index keys. Mails of one batch are likely to share at least one."""
        return keys_in(self.packed_keys)

    @property
    def own_subject(self) -> str:
        """Returns the subject without the common tags that it starts with."""
        return self.subject[self.views[_SUBJECT_TAGS] :]

    @property
    def names_its_domain(self) -> bool:
        return bool(self.views[SPANS["sizes"].start + SIZES.index("brand")])

    def has(self, flag: str) -> bool:
        return bool(self.views[SPANS["flags"].start] >> FLAGS.index(flag) & 1)


class Marks(NamedTuple):
    """Holds what a verdict may ask of a mail besides its template. `kernel/marks.c` finds them."""

    values: tuple[str, ...] = ()
    """Each is a kind, a colon and a value, such as `phone:8085550142`, or a digest. Links come first."""
    words: bytes = b""
    """This is a table of bits, with one set for each word. It is empty if the marks are not known."""
    domain: str = ""
    """This is the registered domain of From, or a digest of it."""
    own: int = 0
    """It has a bit for each value that is a link or an address in that domain."""
    file_words: bytes = b""
    """This is the table for what its files say, if they say anything."""

    @property
    def links_to_own_domain(self) -> bool:
        return self.own > 0 and self.values[(self.own & -self.own).bit_length() - 1].startswith("link:")
