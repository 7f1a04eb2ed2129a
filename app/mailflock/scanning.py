"""Finds the batches in mail files, with a window of their own in memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime

from mailflock.admission.arrival import Arrival, Assignment
from mailflock.detector import Detector
from mailflock.engine.ids import stored_id
from mailflock.engine.member import Member
from mailflock.errors import InputError, LeftOutError
from mailflock.reading.fingerprint import Fingerprint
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
    """Runs one scan. With `for_report`, it keeps the excerpts and all else that a report needs."""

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
        self.mails: list[tuple[ScannedMail, Member]] = []
        """For a report, it has each mail with what is shown of it, also after it has left the window."""
        self.unread: list[ScannedMail] = []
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

        for arrival, outcome in self.detector.submit_all(submissions()):
            if not (arrival and arrival.reading and isinstance(outcome, Assignment)):
                row = ScannedMail(mail=names.popleft(), error=str(outcome))
                self.unread += [row] * self._for_report
                yield row
                continue
            head, time = arrival.reading.head, arrival.reading.time
            row = ScannedMail(
                mail=names.popleft(),
                batch=f"b{self._numbers.setdefault(outcome.batch_id, len(self._numbers) + 1)}",
                batch_size=outcome.batch_size,
                score=outcome.score,
                time=datetime.fromtimestamp(time, UTC) if time else None,
                sender=head.sender,
                subject=head.subject,
            )
            if self._for_report:
                self.mails.append((row, _shown(arrival, outcome, time or 0.0)))
            yield row

    def close(self) -> None:
        self.detector.close()


def _shown(arrival: Arrival, outcome: Assignment, time: float) -> Member:
    """Returns what a report shows of a mail, as far as the settings let that be kept."""
    member = arrival.member
    return Member(
        id=stored_id(outcome.mail_id),
        arrival=member.arrival,
        time=time,
        fingerprint=Fingerprint(b"", b"", member.subject),
        sender=member.sender,
        sender_name=member.sender_name,
        message_id=member.message_id,
        other_link_domains=member.link_domains,
        batch_id=stored_id(outcome.batch_id),
        score=outcome.score,
        opened_batch=outcome.new_batch,
    )
