"""The Python API's way in, which the service uses too."""

import logging
import threading
from datetime import datetime
from typing import Self

from mailflock.errors import MailflockError
from mailflock.features.models.files import load_model
from mailflock.features.models.published import model_in_use
from mailflock.operations.upkeep.conforming import conforming
from mailflock.operations.upkeep.expiry import expire_some
from mailflock.pipeline.assignment import Assignment
from mailflock.pipeline.pipeline import Pipeline
from mailflock.pipeline.submission import Submission
from mailflock.reading.envelope import Envelope
from mailflock.settings import DEFAULT_STREAM, Settings
from mailflock.store.interface import Store
from mailflock.store.urls import open_store
from mailflock.window.records.models import models_window, read_catalogue
from mailflock.window.stored import open_window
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
            windows = {
                name: open_window(self._store, name, settings.window_size) for name in settings.streams
            }
            self.models_window = models_window(self._store)
            self._load_model()
        except MailflockError:
            self._store.close()
            raise
        streams = {
            name: Stream(name, window, settings.window_size, settings.window_age, settings.store_timeout)
            for name, window in windows.items()
        }
        self.pipeline = Pipeline(settings, streams, lambda: self.model)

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
        ((_, outcome),) = self.pipeline.run([submission], stream)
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
        for stream in self.pipeline.streams.values():
            for _ in conforming(stream, self._settings):
                pass
            while expire_some(stream, self._settings):
                pass

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # The rest is for mailflock's own front ends, and may change.

    def stream(self, name: str) -> Stream:
        return self.pipeline.stream(name)

    @property
    def store(self) -> Store:
        return self._store

    def _load_model(self) -> None:
        self.in_use = in_use = model_in_use(self.models_window, self.configured_model)
        self.model = in_use.model.stricter(self._settings.strictness)
        self.model_name = (
            f"published {in_use.number}" if in_use.number else str(self._settings.model or "default")
        )
        for refusal in in_use.refusals.values():
            log.error("%s; keeping the model before it", refusal)
