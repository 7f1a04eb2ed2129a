"""The settings and tokens in force, and how a reload replaces them in every worker.

One process reads and checks the new settings, so all workers get the same or none does. With several workers
it hands them on in a private file, which a worker that starts later reads too. Each worker keeps a shared
lock on the file that it has its settings from. So once the old file is free, every living worker has the new.
"""

import fcntl
import logging
import os
import pickle
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mailflock.errors import InputError, StoreError
from mailflock.files import replacing
from mailflock.server.outgoing import client_options
from mailflock.server.tokens import Access, access_of, is_loopback
from mailflock.settings import Settings
from mailflock.settings.changes import RELOADED, changed, reloaded
from mailflock.store.urls import is_in_memory

log = logging.getLogger("mailflock")

_FOLLOW_SECONDS = 10


class InForce(NamedTuple):
    settings: Settings
    access: Access


class Reload(NamedTuple):
    changed: list[str]
    need_restart: list[str]


def refuse_unsafe(settings: Settings) -> None:
    if not is_loopback(settings.host) and not settings.all_tokens:
        raise InputError(
            f"other machines can reach {settings.host}, so the service needs a token there:"
            " set MAILFLOCK_SUBMIT_TOKEN and MAILFLOCK_ADMIN_TOKEN"
        )
    if settings.workers > 1 and is_in_memory(settings.store):
        raise InputError("several workers cannot share a store in memory; use a file or Redis")


def refuse_unusable_webhook(settings: Settings) -> None:
    if settings.webhook_url:
        client_options(str(settings.webhook_url), settings.webhook_ca_file)


@dataclass
class Configuration:
    in_force: InForce
    started: Settings
    """As they were read. Those in force may allow fewer connections, and have the port that was picked."""
    load: Callable[[], Settings] | None = None
    """Reads the settings again. The demo has none to read."""
    is_reload_asked: bool = False
    _shared: Path | None = None
    _taken: BinaryIO | None = None

    def share_in(self, folder: Path) -> None:
        self._shared = folder / "settings"
        self._shared.write_bytes(pickle.dumps(self.in_force))

    def follow(self, take: Callable[[InForce], None]) -> None:
        """Gives a worker what is in force."""
        old = self._taken
        if self._shared and not (old and os.path.samestat(os.fstat(old.fileno()), self._shared.stat())):
            self._taken = self._shared.open("rb")
            fcntl.flock(self._taken, fcntl.LOCK_SH)
            self.in_force = pickle.load(self._taken)
        take(self.in_force)
        if old and old is not self._taken:
            old.close()

    def reload(self, who: str) -> Reload:
        """Puts the settings in force as they are now, and logs what came of it. It blocks."""
        with self._one_at_a_time() as before:
            try:
                new = self._read()
                settings = reloaded(before.settings, new)
                refuse_unsafe(settings)
                self._put_in_force(InForce(settings, access_of(settings)))
            except (InputError, OSError) as error:
                log.error("%s", refusal := f"the settings were not reloaded, and stay as they were: {error}")
                raise InputError(refusal) from error
        done = Reload(
            sorted(changed(before.settings, settings)), sorted(changed(self.started, new) - RELOADED)
        )
        log.info("%s reloaded the settings; changed: %s", who, ", ".join(done.changed) or "nothing")
        if done.need_restart:
            log.warning("these settings change only with a restart: %s", ", ".join(done.need_restart))
        return done

    def _read(self) -> Settings:
        if not self.load:
            raise InputError("the demo has settings of its own")
        refuse_unsafe(new := self.load())
        refuse_unusable_webhook(new)
        return new

    @contextmanager
    def _one_at_a_time(self) -> Iterator[InForce]:
        """Gives what is in force, and keeps other processes from reloading meanwhile."""
        if not self._shared:
            yield self.in_force
            return
        with self._shared.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield pickle.loads(self._shared.read_bytes())

    def _put_in_force(self, new: InForce) -> None:
        if not self._shared:
            self.in_force = new
            return None
        with self._shared.open("rb") as old:
            with replacing(self._shared) as file:
                file.write_bytes(pickle.dumps(new))
            deadline = time.monotonic() + _FOLLOW_SECONDS
            while time.monotonic() < deadline:
                with suppress(BlockingIOError):
                    return fcntl.flock(old, fcntl.LOCK_EX | fcntl.LOCK_NB)
                time.sleep(0.02)
        log.warning(
            "%s", late := "the settings were reloaded, but a worker is stuck and has yet to take them"
        )
        raise StoreError(late)
