"""A mail's fingerprint has all that is needed to find and score its batch, and no learned weights."""

import re
from typing import NamedTuple

from mailflock.reading.layout import FLAGS, KEY_BYTES, SIZES, SPANS

MAX_SUBJECT_CHARS = 120
_SUBJECT_TAGS = SPANS["subject_tags"].start
_KEY = re.compile(b"." * KEY_BYTES, re.DOTALL)


class Fingerprint(NamedTuple):
    views: bytes
    """They are laid out as `layout.VIEWS` says."""
    packed_keys: bytes
    subject: str
    """This is the only readable text. It is masked, and is empty where none may be stored."""

    @property
    def keys(self) -> list[bytes]:
        """Returns the index keys. Mails of one batch are likely to share at least one."""
        return _KEY.findall(self.packed_keys)

    @property
    def own_subject(self) -> str:
        """Returns the subject without the common tags that it starts with."""
        return self.subject[self.views[_SUBJECT_TAGS] :]

    @property
    def names_its_domain(self) -> bool:
        return bool(self.views[SPANS["sizes"].start + SIZES.index("brand")])

    def has(self, flag: str) -> bool:
        return bool(self.views[SPANS["flags"].start] >> FLAGS.index(flag) & 1)


def keys_in(packed: bytes) -> list[bytes]:
    return _KEY.findall(packed)
