"""Who is signed in to the console. They are kept with the models, since they belong to no stream."""

from mailflock.store.change import Change
from mailflock.window.records.records import Records
from mailflock.window.stored import Window

SESSIONS = Records("session", float)
"""By a digest of the cookie, when each ends."""


def begin_session(window: Window, key: bytes, ends: float) -> None:
    SESSIONS.put(change := Change(), key, ends, ends)
    window.commit(change)
