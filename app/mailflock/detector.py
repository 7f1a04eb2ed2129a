"""The one path from a mail to its batch, which every front end calls."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from mailflock.decoder import place
from mailflock.errors import InputError, MailflockError, NotFoundError, StoreError
from mailflock.mail.message import Envelope
from mailflock.model_file import load_model
from mailflock.settings import DEFAULT_STREAM, Settings
from mailflock.submission import Reading, Submission, member_of, read_in_groups
from mailflock.window.ids import public_id
from mailflock.window.stores import open_store
from mailflock.window.stream import Stream


@dataclass(frozen=True, slots=True, kw_only=True)
class Assignment:
    """Where a mail was put."""

    mail_id: str
    batch_id: str
    batch_size: int
    batch_rate: float
    """Mails a minute, as a moving average over about ten minutes."""
    batch_senders: int
    new_batch: bool
    score: float | None
    """Mean similarity to the nearest batch: positive if the mail joined it, None if none was near."""
    action: str
    reason: str


class Detector:
    """A model and a window. Safe to share between threads."""

    def __init__(self, settings: Settings | None = None) -> None:
        self._settings = settings = settings or Settings()
        self._model = load_model(settings.model).stricter(settings.strictness)
        self._store = open_store(settings.store, settings.store_timeout)
        try:
            windows = {name: self._store.window(name, settings.window_size) for name in settings.streams}
        except MailflockError:
            self._store.close()
            raise
        self._streams = {
            name: Stream(name, window, settings.window_size, settings.window_age, settings.store_timeout)
            for name, window in windows.items()
        }

    def submit(
        self,
        raw: bytes,
        envelope: Envelope | None = None,
        *,
        stream: str = DEFAULT_STREAM,
        received_at: datetime | None = None,
        idempotency_key: str | None = None,
    ) -> Assignment:
        """Commits a mail to its batch. Raises `InputError` or `StoreError`."""
        submission = Submission(raw, envelope or Envelope(), received_at, idempotency_key)
        ((_, outcome),) = self.submit_all([submission], stream)
        if isinstance(outcome, MailflockError):
            raise outcome
        return outcome

    def sweep(self) -> None:
        """Drops the mails that are older than `window_age`. The service does so every few seconds."""
        for stream in self._streams.values():
            while stream.sweep():
                pass

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # The rest is for mailflock's own front ends, and may change.

    def submit_all(
        self, submissions: Iterable[Submission | InputError], stream: str = DEFAULT_STREAM
    ) -> Iterator[tuple[Reading | None, Assignment | MailflockError]]:
        """One outcome for each item, in order; an error passes through.

        Once the store has failed, the rest fail without trying it, so that each need not time out.
        """
        target, outage = self.stream(stream), None
        for item in read_in_groups(submissions, self._settings.max_mail_bytes):
            if isinstance(item, InputError):
                yield None, item
                continue
            try:
                outcome: Assignment | MailflockError = outage or self._assign(item, target)
            except StoreError as error:
                outcome = outage = error
            except InputError as error:
                outcome = error
            yield item, outcome

    def stream(self, name: str) -> Stream:
        if name not in self._streams:
            raise NotFoundError(f"there is no stream {name!r}; streams are named in the `streams` setting")
        return self._streams[name]

    def scrub(self) -> None:
        self._store.scrub()

    def _assign(self, reading: Reading, stream: Stream) -> Assignment:
        member = member_of(reading)
        member, batch = place(
            member if self._settings.keep_text else member.without_text(), stream, self._model
        )
        return Assignment(
            mail_id=public_id(stream.name, member.id),
            batch_id=public_id(stream.name, batch.id),
            batch_size=batch.size,
            batch_rate=round(batch.rate(member.arrival / 1e6), 3),
            batch_senders=batch.senders,
            new_batch=member.opened_batch,
            score=member.score,
            action="tag",
            reason="default",
        )
