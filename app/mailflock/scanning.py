"""Finds the batches in mail files, with a window of their own in memory."""

import os
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime

from mailflock.admission.arrival import Assignment
from mailflock.detector import Detector
from mailflock.errors import InputError, LeftOutError
from mailflock.reading.mailboxes.files import mail_files, read_mails
from mailflock.settings import DEFAULT_STREAM, Settings
from mailflock.store.submission import Submission
from mailflock.store.urls import IN_MEMORY

PathName = str | os.PathLike[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class ScannedMail:
    mail: str
    """It is the file's path, with #N after it for the Nth mail of an mbox."""
    batch: str | None = None
    """Batches are b1, b2 and so on, in order of first appearance. It is None if there is an `error`."""
    batch_size: int = 0
    """It counts this mail, and no later ones."""
    score: float | None = None
    time: datetime | None = None
    """It comes from the mail's own headers."""
    sender: str = ""
    subject: str = ""
    error: str | None = None


def scan(paths: PathName | Iterable[PathName], settings: Settings | None = None) -> Iterator[ScannedMail]:
    """Yields a result for each mail in files, folders, mboxes and Maildirs, in order. Stores nothing."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    with closing(Scan(settings or Settings())) as scanning:
        yield from scanning.read(mail_files(os.fsdecode(path) for path in listed))


class Scan:
    """Runs one scan. With `for_report`, it keeps the excerpts and the rows that a report needs."""

    def __init__(self, settings: Settings, *, for_report: bool = False) -> None:
        private = {
            "store": IN_MEMORY,
            "window_age": None,
            "streams": (DEFAULT_STREAM,),
            "keep_excerpts": for_report and settings.keep_excerpts,
            "rules": (),
        }
        self.settings = settings.model_copy(update=private)
        self.detector = Detector(self.settings)
        self.rows: OrderedDict[str, ScannedMail] = OrderedDict()
        """For a report, it has the mails in the window by their ids."""
        self.scanned: list[ScannedMail] = []
        """For a report, it also has those that have left the window or could not be read."""
        self.left_out = 0
        """It counts deleted mails, and folders' internal data."""
        self._for_report = for_report
        # Numbers, unlike the window's random ids, come out the same in every run.
        self._numbers: dict[str, int] = {}

    def read(
        self, files: Iterable[str], advance: Callable[[int], object] | None = None
    ) -> Iterator[ScannedMail]:
        names: deque[str] = deque()

        def submissions() -> Iterator[Submission | InputError]:
            for path in files:
                for name, content in read_mails(path, self.settings.max_mail_bytes, advance):
                    if isinstance(content, LeftOutError):
                        self.left_out += 1
                        continue
                    names.append(name)
                    yield Submission(content) if isinstance(content, bytes) else content

        for head, outcome in self.detector.submit_all(submissions()):
            if head is None or not isinstance(outcome, Assignment):
                yield self._kept(ScannedMail(mail=names.popleft(), error=str(outcome)))
                continue
            time = head.time
            row = ScannedMail(
                mail=names.popleft(),
                batch=f"b{self._numbers.setdefault(outcome.batch_id, len(self._numbers) + 1)}",
                batch_size=outcome.batch_size,
                score=outcome.score,
                time=datetime.fromtimestamp(time, UTC) if time else None,
                sender=head.sender,
                subject=head.subject,
            )
            yield self._kept(row, outcome.mail_id)

    def close(self) -> None:
        self.detector.close()

    def _kept(self, row: ScannedMail, mail_id: str = "") -> ScannedMail:
        if self._for_report:
            self.scanned.append(row)
            if mail_id:
                self.rows[mail_id] = row
            if len(self.rows) > self.settings.window_size:
                self.rows.popitem(last=False)
        return row
