"""The milter's log lines and metrics."""

import logging
from enum import StrEnum

from prometheus_client import Counter, Histogram

from mailflock.display import for_log
from mailflock.server.metrics import REGISTRY
from mailflock.server.milter.codec.state import MailEnd
from mailflock.server.milter.handling import Cause, Handling, Unscanned

log = logging.getLogger("mailflock")


class Drop(StrEnum):
    """Says why the milter ended a connection."""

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
    """Creates each series, as Prometheus sees an increase only from one that it knew."""
    for cause in Cause:
        _UNSCANNED.labels(cause)
    for drop in Drop:
        _DROPPED.labels(drop)


def mail(end: MailEnd, handling: Handling, seconds: float) -> None:
    _SECONDS.observe(seconds)
    line, queue_id = "milter queue_id=%s batch=%s action=%s reason=%s", for_log(end.envelope.queue_id or "-")
    if end.recipients_left_out:
        warning = "milter queue_id=%s has too many recipients: kept=%d left_out=%d"
        log.warning(warning, queue_id, len(end.envelope.recipients), end.recipients_left_out)
    action, reason = handling.action, handling.reason
    if isinstance(handling, Unscanned):
        _UNSCANNED.labels(handling.cause).inc()
        log.warning(line + " detail=%s", queue_id, "-", action, reason, for_log(handling.detail))
    else:
        log.info(line + " size=%d", queue_id, handling.batch_id, action, reason, handling.batch_size)


def dropped(peer: str, cause: Drop, detail: str) -> None:
    _DROPPED.labels(cause).inc()
    line = "milter dropped a connection peer=%s cause=%s detail=%s"
    log.warning(line, peer, cause, for_log(detail), exc_info=cause is Drop.INTERNAL_ERROR)
