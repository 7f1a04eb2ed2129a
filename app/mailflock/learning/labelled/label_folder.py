"""Labels given by sorting mail: each folder is a batch, and each loose file a lone mail."""

import hashlib
import math
from collections.abc import Iterator
from pathlib import Path

from mailflock.errors import InputError
from mailflock.reading.limits import MAX_MAIL_BYTES
from mailflock.reading.mailboxes.files import first_mails, mail_files
from mailflock.reading.mailboxes.saved import as_mail
from mailflock.reading.mime.parse import parse_mail

_LEFT_BY_WINDOWS = ("thumbs.db", "desktop.ini")


def sorted_mails(root: Path) -> list[tuple[str, str]]:
    """Returns each mail's path and batch, in order of the mails' times, since folders keep no order."""
    found = []
    first_with: dict[bytes, tuple[str, str]] = {}
    for path, batch in _files(root):
        try:
            raw = single_mail(path)
            time = parse_mail(raw).time
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        digest = hashlib.blake2b(raw).digest()
        twin, twins_batch = first_with.setdefault(digest, (path, batch))
        if twins_batch != batch:
            raise InputError(f"{path} is labelled twice: the same mail is also at {twin}")
        # The digest shuffles mails without a time, which would otherwise arrive batch by batch.
        found.append((time or math.inf, digest, path, batch))
    if not found:
        raise InputError(f"there are no mails in {root}")
    return [(path, batch) for _, _, path, batch in sorted(found)]


def single_mail(path: str) -> bytes:
    content, *others = first_mails(path, MAX_MAIL_BYTES)
    if others:
        raise InputError("the file holds several mails, and a label needs a file with one")
    if isinstance(content, InputError):
        raise content
    return as_mail(content)


def _files(root: Path) -> Iterator[tuple[str, str]]:
    # In a Maildir, these hold the mails that were not filed in any folder.
    inbox = ("cur", "new") if (root / "cur").is_dir() and (root / "new").is_dir() else ()
    for file in map(Path, mail_files([str(root)])):
        if file.name.lower() not in _LEFT_BY_WINDOWS:
            place = file.relative_to(root)
            yield str(file), str(place) if place.parts[0] in inbox else place.parts[0]
