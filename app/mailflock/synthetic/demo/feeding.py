"""Running the demo: its own settings and store, its history at once, and then mail as time passes."""

import logging
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

from mailflock.detector import Detector
from mailflock.operations import verdicts
from mailflock.pipeline.assignment import Assignment
from mailflock.settings import DEFAULT_STREAM, Settings
from mailflock.synthetic.demo.traffic import OUTBOUND_STREAM, Arrival, arrivals
from mailflock.window.ids import split_id
from mailflock.window.records.audit import Author

log = logging.getLogger("mailflock")

# All else is left behind, so that the demo cannot reach a real store, webhook or mail server.
_KEPT_SETTINGS = (
    "host",
    "port",
    "workers",
    "allowed_hosts",
    "model",
    "strictness",
    "admin_token",
    "submit_token",
)
_WINDOW_SIZE = 10_000
# The made-up postmaster gives a campaign its verdict at this size.
_NOTICED_SIZE = 30


@contextmanager
def demo(configured: Settings) -> Iterator[Settings]:
    """The settings of a service whose store is being fed, until the context ends and removes it."""
    # The server raises the signal that stopped it again, which by default would leave the store behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="mailflock-demo-") as folder:
        settings = Settings(
            **{name: getattr(configured, name) for name in _KEPT_SETTINGS},
            tokens=tuple(each.model_copy(update={"streams": None}) for each in configured.tokens),
            store=f"sqlite:///{folder}/demo.db",
            streams=(DEFAULT_STREAM, OUTBOUND_STREAM),
            outbound_stream=OUTBOUND_STREAM,
            window_size=_WINDOW_SIZE,
        )
        with Detector(settings) as detector, _fed(detector, settings):
            yield settings


@contextmanager
def _fed(detector: Detector, settings: Settings) -> Iterator[None]:
    start, stop = time.time(), threading.Event()
    coming = arrivals(start)
    while (first := next(coming)).time <= start:
        _deliver(first, detector, settings)

    def keep_feeding() -> None:
        for arrival in chain([first], coming):
            if stop.wait(arrival.time - time.time()):
                return
            _deliver(arrival, detector, settings)

    feeder = threading.Thread(target=keep_feeding, name="demo")
    feeder.start()
    try:
        yield
    finally:
        stop.set()
        feeder.join()


def _deliver(arrival: Arrival, detector: Detector, settings: Settings) -> None:
    ((_, outcome),) = detector.pipeline.run([arrival.submission], arrival.stream)
    campaign = arrival.campaign
    if not isinstance(outcome, Assignment):
        log.warning("the demo lost a mail: %s", outcome)
    elif campaign and campaign.verdict and outcome.batch_size == _NOTICED_SIZE:
        stream, batch_id = split_id(outcome.batch_id) or ("", b"")
        author = Author("the demo", campaign.note, settings.record_age)
        verdicts.give(
            detector.stream(stream), batch_id, verdicts.new_verdict(campaign.verdict, author, None), author
        )
