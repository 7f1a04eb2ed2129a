"""The service's store, as a command opens it beside the service: only if it exists, and doing it no harm."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from mailflock.engine.model import Model
from mailflock.errors import InputError
from mailflock.features.audit.trail import Author, local_user
from mailflock.features.backup.upgrade import open_streams
from mailflock.features.corrections.corrections import CORRECTIONS, Correction
from mailflock.features.models import published
from mailflock.features.models.files import load_model
from mailflock.features.models.published import CONFIGURATION, CONFIGURED, MODELS_STREAM, Configuration
from mailflock.settings import Settings
from mailflock.store.stream import Stream
from mailflock.store.tables import ONLY
from mailflock.store.urls import is_in_memory, open_store, sqlite_path

_HINT = "give the service's --store or --config, or its MAILFLOCK_* variables"


@dataclass(frozen=True, slots=True)
class LiveStore:
    settings: Settings
    models: Stream
    streams: list[Stream]

    def in_use(self) -> published.InUse:
        return published.model_in_use(self.models, load_model(self.settings.model))

    def as_served(self) -> published.InUse:
        """Refuses settings under which that would not be the model that the service decides with."""
        in_use, settings = self.in_use(), self.settings
        if served := self.configuration():
            own = published.configuration_of(settings.model, in_use.model, settings.strictness)
            if in_use.number == CONFIGURED and own.digest != served.digest:
                raise InputError(
                    f"the service last started with the model {served.model}, and these settings give"
                    f" {'another in that file' if own.model == served.model else own.model}:"
                    " give the service's --model or --config, or restart it"
                )
            if own.strictness != served.strictness:
                raise InputError(
                    f"the service last started with a strictness of {served.strictness:g}, and these settings"
                    f" give {own.strictness:g}: add --strictness {served.strictness:g}, or restart it"
                )
        return in_use

    def configuration(self) -> Configuration | None:
        return CONFIGURATION.get(self.models, ONLY)

    def corrections(self) -> list[Correction]:
        return [each for stream in self.streams for _, each in CORRECTIONS.scan(stream)]

    def publish(self, model: Model, instead_of: published.InUse, note: str) -> int:
        return self._audited(published.publish(self.models, model.to_json(), instead_of, local_user(), note))

    def roll_back(self, number: int | None) -> int:
        return self._audited(published.roll_back(self.models, number))

    def _audited(self, number: int) -> int:
        """Notes the change in every stream, without the publication's note, which may speak of another."""
        chosen = f"model {number}" if number else "the model in the settings"
        for stream in self.streams:
            stream.transact(lambda tx: Author(local_user(), chosen).sign(tx, "model_changed"))
        return number


@contextmanager
def live_store(settings: Settings) -> Iterator[LiveStore]:
    url = settings.store
    if is_in_memory(url):
        raise InputError("a store in memory is out of any command's reach; serve from a file or Redis")
    if path := sqlite_path(url):
        _check_file(path)
    elif url.startswith("redis"):
        _check_redis(url, settings.store_timeout)
    with closing(open_store(url, settings.store_timeout)) as store:
        # With only the store's address given, the store alone knows which streams the service has.
        if "streams" not in settings.model_fields_set and (stored := store.stream_names() - {MODELS_STREAM}):
            settings = settings.model_copy(update={"streams": tuple(sorted(stored))})
        streams = open_streams(store, settings)
        yield LiveStore(settings, streams.pop(MODELS_STREAM), list(streams.values()))


def _check_file(path: Path) -> None:
    if not path.is_file() or not path.stat().st_size:
        raise InputError(f"there is no store at {path.absolute()}: {_HINT}")
    # SQLite keeps two files beside the store. It hands root's to the store's owner, but anyone else's would
    # stay theirs, and lock the service out.
    if os.geteuid() not in (0, owner := path.stat().st_uid):
        raise InputError(
            f"{path} belongs to another user, whom this could lock out of it: run it with sudo -u '#{owner}'"
        )


def _check_redis(url: str, timeout: float) -> None:
    from mailflock.store.redis.address import Address
    from mailflock.store.redis.trouble import reporting

    address = Address(url)
    with reporting(str(address)), closing(address.connect(timeout)) as client:
        if not any(client.scan_iter("mailflock:*", count=1000)):
            raise InputError(f"mailflock has never used this database of {address}: {_HINT}")
