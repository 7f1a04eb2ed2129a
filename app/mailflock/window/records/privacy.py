"""The privacy settings that all of a stream's data is known to obey."""

import math

import msgspec

from mailflock.store.change import Change
from mailflock.window.records.records import Records
from mailflock.window.stored import Window


class Privacy(msgspec.Struct, frozen=True):
    record_age: float = math.inf
    keep_text: bool = True
    keep_excerpts: bool = True


_OBEYED = Records("privacy", Privacy)
_ONLY = b"."


def obeyed(window: Window) -> Privacy:
    return _OBEYED.get(window, _ONLY) or Privacy()


def note_obeyed(window: Window, privacy: Privacy) -> None:
    _OBEYED.put(change := Change(), _ONLY, privacy)
    window.commit(change)
