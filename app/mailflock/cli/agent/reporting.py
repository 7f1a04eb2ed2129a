"""Tells the service what a host is about to do, and what it has done."""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from mailflock.cli.remote.client import Client
from mailflock.display import for_log

Job = Mapping[str, Any]

log = logging.getLogger("mailflock")

# The service takes this much in one request.
_MOST_REPORTS, _MOST_BYTES, _DETAIL_CHARS = 100, 60_000, 1000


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
        for step in _in_requests(map(_as_sent, reports)):
            body = {"host": self._host, "reports": step}
            standing.update(self._client.ask("POST", "agent", "reports", body=body).json()["work_ids"])
        for job, event, detail, *_ in (each for each in reports if not each.moving and each.event != "begun"):
            name = job["held"]["queue_id"] if job["held"] else job["mail_id"]
            log.info("%s %s: %s%s", job["task"], for_log(name), event, detail and f" {for_log(detail)}")
        return standing


def _as_sent(report: Report) -> dict[str, Any]:
    fields = {name: value for name, value in report._asdict().items() if name != "job"}
    return fields | {"work_id": report.job["work_id"], "detail": report.detail[:_DETAIL_CHARS]}


def _in_requests(reports: Iterable[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    step, size = list[dict[str, Any]](), 0
    for each in reports:
        own = len(json.dumps(each))
        if step and (len(step) == _MOST_REPORTS or size + own > _MOST_BYTES):
            yield step
            step, size = [], 0
        step.append(each)
        size += own
    if step:
        yield step
