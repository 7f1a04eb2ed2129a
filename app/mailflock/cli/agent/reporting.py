"""Tells the service what a host is about to do, and what it has done."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from mailflock.cli.remote.client import Client

Job = Mapping[str, Any]
Item = TypeVar("Item")

# Folder names and errors can be long, and a request is limited to 64 KB.
_STEP, _DETAIL_CHARS = 20, 500


class Report(NamedTuple):
    job: Job
    event: str
    detail: str = ""
    moving: Mapping[str, Any] | None = None
    found: int = 0
    moved: int = 0


class Reporter:
    def __init__(self, client: Client, host: str) -> None:
        self._client, self._host = client, host

    def send(self, reports: Sequence[Report]) -> set[str]:
        """Returns the ids of the work whose order still stands."""
        standing = set[str]()
        for step in in_steps(reports):
            listed = [
                {"work_id": job["work_id"], "event": event, "detail": detail[:_DETAIL_CHARS]}
                | {"moving": moving, "found": found, "moved": moved}
                for job, event, detail, moving, found, moved in step
            ]
            body = {"host": self._host, "reports": listed}
            standing.update(self._client.ask("POST", "agent", "reports", body=body).json()["work_ids"])
        return standing


def in_steps(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[at : at + _STEP] for at in range(0, len(items), _STEP))
