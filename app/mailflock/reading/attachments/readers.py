"""From a file to its reader, which is loaded only when a mail needs it."""

import signal
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import import_module
from itertools import islice

from mailflock.reading.attachments.file_content import FileContent, combined
from mailflock.reading.attachments.kinds import kind_of
from mailflock.reading.limits import MAX_FILE_DEPTH, MAX_OPENED_FILES
from mailflock.reading.mail import Attachment

Reader = Callable[[Attachment, int], FileContent]
"""Takes how deep in other files this one is."""

_MODULES = {
    **dict.fromkeys(("text", "markup", "mail"), "texts"),
    **dict.fromkeys(("zip", "tar"), "archives"),
    **dict.fromkeys(("ole", "rtf"), "word"),
    **{kind: kind for kind in ("pdf", "calendar", "signed", "tnef")},
    "picture": "codes",
}


def reader_for(file: Attachment) -> Reader:
    kind = kind_of(file) or "picture"
    # Loading a library is not the file's fault, so it does not count against its time.
    timer = signal.setitimer(signal.ITIMER_PROF, 0)
    reader: Reader = getattr(import_module(f"{__package__}.formats.{_MODULES[kind]}"), f"read_{kind}")
    signal.setitimer(signal.ITIMER_PROF, *timer)
    return reader


def read_inner(files: Iterable[Attachment], depth: int) -> FileContent:
    """The files in a file. A damaged one costs only itself."""
    found = []
    readable = (each for each in files if kind_of(each) or each.content_type.startswith("image/"))
    for file in islice(readable, MAX_OPENED_FILES if depth < MAX_FILE_DEPTH else 0):
        with suppress(Exception):
            found.append(reader_for(file)(file, depth + 1))
    inner = combined(found)
    return FileContent(inner.text, inner.links, inner.tags, inner.codes)
