"""The Python API's way in, which the service uses too."""

import logging
import threading
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain
from typing import Self

from mailflock.admission.admission import Admission
from mailflock.admission.arrival import Arrival, Assignment, Outcome
from mailflock.engine.model import Model
from mailflock.errors import InputError, MailflockError, NotFoundError
from mailflock.features.backup.upgrade import open_streams
from mailflock.features.models.files import load_model
from mailflock.features.models.published import MODELS_STREAM, model_in_use, read_catalogue
from mailflock.features.privacy.concealing import obey_privacy
from mailflock.features.upkeep import TABLES, sweep
from mailflock.features.verdicts.following import pass_changes_on
from mailflock.features.verdicts.lending import lend_rule_verdicts
from mailflock.reading.envelope import Envelope
from mailflock.settings import DEFAULT_STREAM, Settings
from mailflock.store.stream import Stream
from mailflock.store.submission import Submission
from mailflock.store.urls import open_store

log = logging.getLogger("mailflock.models")
# Silent until a program sets up logging, as a library should be.
log.addHandler(logging.NullHandler())


class Detector:
    """A model and a window. It is safe to share between threads."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings = settings or Settings()
        self.configured_model = load_model(settings.model)
        self.admission = Admission(settings, self.configured_model)
        self._refreshing = threading.Lock()
        self.store = open_store(settings.store, settings.store_timeout)
        try:
            self.streams = open_streams(self.store, settings)
            self.models = self.streams.pop(MODELS_STREAM)
            self.admission.streams, self.admission.site = self.streams, self.models
            self.admission.outbound = self.streams.get(settings.outbound_stream or "")
            self._load_model()
            inbound, outbound = self.streams.get(settings.milter_stream), self.admission.outbound
            if inbound and outbound and inbound is not outbound:
                inbound.lend = lambda: lend_rule_verdicts(inbound, outbound, self.model)
        except MailflockError:
            self.store.close()
            raise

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
            if read_catalogue(self.models) != self.in_use.catalogue:
                self._load_model()

    def sweep(self) -> None:
        """Drops mails older than `window_age`, and expired records. The service does so by itself."""
        for stream in self.streams.values():
            list(chain(obey_privacy(stream, self.settings, TABLES), self.sweep_in_steps(stream)))

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # The rest is for mailflock's own front ends, and may change.

    @property
    def model(self) -> Model:
        return self.admission.model

    def stream(self, name: str) -> Stream:
        if name not in self.streams:
            raise NotFoundError(f"there is no stream {name!r}; streams are named in the `streams` setting")
        return self.streams[name]

    def sweep_in_steps(self, stream: Stream) -> Iterator[object]:
        """Sweeps one stream, and has the others follow any change that it has yet to pass on."""
        yield from sweep(stream, self.settings)
        pass_changes_on(stream, list(self.streams.values()), self.model)

    def submit_all(
        self, items: Iterable[Submission | InputError], stream: str = DEFAULT_STREAM
    ) -> Iterator[tuple[Arrival | None, Outcome]]:
        """Yields each item's outcome in order, with its mail if that was read. An error passes through."""
        for group in self.admission.read_in_groups(items, self.stream(stream)):
            outcomes = iter(self.admission.admit([each for each in group if isinstance(each, Arrival)]))
            for each in group:
                if isinstance(each, Arrival):
                    yield each, next(outcomes)
                else:
                    yield None, each

    def _load_model(self) -> None:
        self.in_use = in_use = model_in_use(self.models, self.configured_model)
        self.admission.model = in_use.model.stricter(self.settings.strictness)
        self.model_name = (
            f"published {in_use.number}" if in_use.number else str(self.settings.model or "default")
        )
        for refusal in in_use.refusals.values():
            log.error("%s; keeping the model before it", refusal)
