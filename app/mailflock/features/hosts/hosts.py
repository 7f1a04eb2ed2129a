"""Each service notes digests of its settings in the store, so that the others can see where they differ."""

import json

from msgspec import Struct
from pydantic import SecretStr

from mailflock.reading.digests import digest
from mailflock.settings import Settings
from mailflock.settings.changes import COMMON
from mailflock.store.stream import Stream
from mailflock.store.tables import Table, by_time

_NOTE_SECONDS, _GONE_SECONDS = 10, 30
# Too short for a reader of the store to confirm a guess at a token.
_DIGEST_BYTES = 2


class Host(Struct, frozen=True):
    name: str
    time: float
    streams: tuple[str, ...]
    digests: dict[str, bytes]

    def differences(self, other: "Host") -> list[str]:
        """Returns the names of the settings that differ, of those that both releases have."""
        return sorted(name for name, each in self.digests.items() if other.digests.get(name, each) != each)


HOSTS = Table("host", Host, dated=by_time, kept=lambda _: _GONE_SECONDS, is_exported=False)


def host_with(name: str, settings: Settings, now: float) -> Host:
    digests = {}
    for setting, value in settings.model_dump(include=set(COMMON)).items():
        items = [json.dumps(each, default=_text) for each in (value if isinstance(value, tuple) else [value])]
        # Only of rules does the order matter.
        digests[setting] = digest(repr(items if setting.endswith("rules") else sorted(items)), _DIGEST_BYTES)
    return Host(name, now, settings.streams, digests)


def note_host(models: Stream, own: Host) -> None:
    """Notes that a host runs, unless one of its workers has just done so."""
    noted = HOSTS.get(models, key := own.name.encode())
    if not noted or noted.digests != own.digests or noted.time < own.time - _NOTE_SECONDS:
        models.transact(lambda tx: HOSTS.put(tx, key, own))


def others_than(models: Stream, own: Host) -> list[Host]:
    """Returns the other running hosts that serve one of this one's streams."""
    return [
        each
        for _, each in HOSTS.scan(models)
        if each.name != own.name and each.time > own.time - _GONE_SECONDS and {*each.streams} & {*own.streams}
    ]


def _text(value: object) -> str:
    return value.get_secret_value() if isinstance(value, SecretStr) else str(value)
