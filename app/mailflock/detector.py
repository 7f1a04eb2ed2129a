"""The one path from a mail to its batch, which every front end calls."""

import logging
import threading
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Self

from mailflock.admission import Assignment, admit
from mailflock.errors import InputError, MailflockError, NotFoundError, StoreError
from mailflock.mail.message import Envelope
from mailflock.model_file import load_model
from mailflock.published import model_in_use, models_window, read_catalogue
from mailflock.settings import DEFAULT_STREAM, Settings
from mailflock.submission import Reading, Submission, member_of, read_in_groups
from mailflock.upkeep import tidy
from mailflock.window.stores import open_store
from mailflock.window.stream import Stream

log = logging.getLogger("mailflock.models")
# Silent until a program sets up logging, as a library should be.
log.addHandler(logging.NullHandler())


class Detector:
    """A model and a window. Safe to share between threads."""

    def __init__(self, settings: Settings | None = None) -> None:
        self._settings = settings = settings or Settings()
        self.configured_model = load_model(settings.model)
        self._refreshing = threading.Lock()
        self._store = open_store(settings.store, settings.store_timeout)
        try:
            windows = {name: self._store.window(name, settings.window_size) for name in settings.streams}
            self.models_window = models_window(self._store)
            self._load_model()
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

    def refresh_model(self) -> None:
        """Follows what was published or rolled back since. The service does so by itself."""
        with self._refreshing:
            if read_catalogue(self.models_window) != self.in_use.catalogue:
                self._load_model()

    def sweep(self) -> None:
        """Drops mails older than `window_age`, and expired records. The service does so by itself."""
        for stream in self._streams.values():
            while tidy(stream, self._settings.record_age):
                pass

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # The rest is for mailflock's own front ends, and may change.

    def submit_all(
        self,
        submissions: Iterable[Submission | InputError],
        stream: str = DEFAULT_STREAM,
        *,
        dry_run: bool = False,
    ) -> Iterator[tuple[Reading | None, Assignment | MailflockError]]:
        return self.admit_all(
            read_in_groups(submissions, self._settings.max_mail_bytes), stream, dry_run=dry_run
        )

    def admit_all(
        self, readings: Iterable[Reading | InputError], stream: str = DEFAULT_STREAM, *, dry_run: bool = False
    ) -> Iterator[tuple[Reading | None, Assignment | MailflockError]]:
        """One outcome for each item, in order; an error passes through.

        Once the store has failed, the rest fail without trying it, so that each need not time out.
        """
        target, outage = self.stream(stream), None
        for item in readings:
            if isinstance(item, InputError):
                yield None, item
                continue
            try:
                outcome: Assignment | MailflockError = outage or admit(
                    item, self._stream_for(item, target), self.model, self._settings, dry_run=dry_run
                )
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

    def _load_model(self) -> None:
        self.in_use = in_use = model_in_use(self.models_window, self.configured_model)
        # A mail reads this once, so one that is under way ends with the model that it began with.
        self.model = in_use.model.stricter(self._settings.strictness)
        self.model_name = (
            f"published {in_use.number}" if in_use.number else str(self._settings.model or "default")
        )
        for refusal in in_use.refusals.values():
            log.error("%s; keeping the model before it", refusal)

    def _stream_for(self, reading: Reading, usual: Stream) -> Stream:
        if name := reading.submission.earlier_stream:
            earlier = self.stream(name)
            if earlier is not usual and earlier.neighbourhood(member_of(reading)).earlier_try:
                return earlier
        return usual
