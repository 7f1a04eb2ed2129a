"""Finding the batches in mail files, with a window of their own in memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from mailflock.admission import Assignment
from mailflock.detector import Detector
from mailflock.errors import InputError
from mailflock.mail.files import mail_files, read_mails
from mailflock.settings import DEFAULT_STREAM, Settings
from mailflock.submission import Submission
from mailflock.window.stores import IN_MEMORY

PathName = str | os.PathLike[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class ScannedMail:
    mail: str
    """The file's path, with #N after it for the Nth mail of an mbox."""
    batch: str | None = None
    """b1, b2 and so on, in order of first appearance. None if there is an `error`."""
    batch_size: int = 0
    """With this mail, and without later ones."""
    score: float | None = None
    time: datetime | None = None
    """From the mail's own headers."""
    sender: str = ""
    subject: str = ""
    error: str | None = None


def scan(paths: PathName | Iterable[PathName], settings: Settings | None = None) -> Iterator[ScannedMail]:
    """A result for each mail in files, folders, mboxes and Maildirs, in order. Stores nothing."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    return scan_files(mail_files(os.fsdecode(path) for path in listed), settings or Settings())


def scan_files(
    files: Iterable[str], settings: Settings, advance: Callable[[int], object] | None = None
) -> Iterator[ScannedMail]:
    private = {
        "store": IN_MEMORY,
        "window_age": None,
        "streams": (DEFAULT_STREAM,),
        "keep_excerpts": False,
        "rules": (),
    }
    settings = settings.model_copy(update=private)
    names: deque[str] = deque()

    def submissions() -> Iterator[Submission | InputError]:
        for path in files:
            for name, content in read_mails(path, settings.max_mail_bytes, advance):
                names.append(name)
                yield Submission(content) if isinstance(content, bytes) else content

    # Numbers, unlike the window's random ids, come out the same in every run.
    numbers: dict[str, int] = {}
    with Detector(settings) as detector:
        for reading, outcome in detector.submit_all(submissions()):
            if reading is None or not isinstance(outcome, Assignment):
                yield ScannedMail(mail=names.popleft(), error=str(outcome))
                continue
            time = reading.mail.time
            yield ScannedMail(
                mail=names.popleft(),
                batch=f"b{numbers.setdefault(outcome.batch_id, len(numbers) + 1)}",
                batch_size=outcome.batch_size,
                score=outcome.score,
                time=datetime.fromtimestamp(time, UTC) if time else None,
                sender=reading.mail.sender,
                subject=reading.mail.subject,
            )
