"""The milter's log lines and metrics."""

import logging
from enum import StrEnum

from prometheus_client import Counter, Histogram

from mailflock.display import for_log
from mailflock.server.metrics import REGISTRY
from mailflock.server.milter.outcome import Cause, Handling, Unscanned

log = logging.getLogger("mailflock")


class Drop(StrEnum):
    """Why the milter ended a connection."""

    NOT_ALLOWED = "not_allowed"
    PROTOCOL_ERROR = "protocol_error"
    IDLE = "idle"
    TOO_MANY = "too_many"
    INTERNAL_ERROR = "internal_error"


_UNSCANNED = Counter("mailflock_milter_unscanned", "Mails not scanned", ["cause"], registry=REGISTRY)
_DROPPED = Counter("mailflock_milter_dropped_connections", "Connections ended", ["cause"], registry=REGISTRY)
_SECONDS = Histogram(
    "mailflock_milter_seconds",
    "Time from the end of a mail to the answer",
    buckets=(0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.5, 1, 2, 5),
    registry=REGISTRY,
)


def start_counters() -> None:
    """Prometheus sees an increase only from a series that it knew."""
    for cause in Cause:
        _UNSCANNED.labels(cause)
    for drop in Drop:
        _DROPPED.labels(drop)


def mail(queue_id: str | None, outcome: Handling, seconds: float) -> None:
    _SECONDS.observe(seconds)
    line = "milter queue_id=%s batch=%s action=%s reason=%s"
    queue_id = for_log(queue_id or "-")
    if isinstance(outcome, Unscanned):
        _UNSCANNED.labels(outcome.cause).inc()
        log.warning(
            line + " detail=%s", queue_id, "-", outcome.action, outcome.reason, for_log(outcome.detail)
        )
    else:
        log.info(
            line + " size=%d", queue_id, outcome.batch_id, outcome.action, outcome.reason, outcome.batch_size
        )


def dropped(peer: str, cause: Drop, detail: str) -> None:
    _DROPPED.labels(cause).inc()
    line = "milter dropped a connection peer=%s cause=%s detail=%s"
    log.warning(line, peer, cause, for_log(detail), exc_info=cause is Drop.INTERNAL_ERROR)
