"""Running the demo: its own settings and store, its history at once, and then mail as time passes."""

import logging
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

from mailflock.admission.arrival import Assignment
from mailflock.detector import Detector
from mailflock.engine.ids import stored_id
from mailflock.features.audit.trail import Author
from mailflock.features.common_blocks import blocks
from mailflock.features.evidence.finding import by_id
from mailflock.features.evidence.reports import file_report
from mailflock.features.incidents.recall import Recalled, note_recalled
from mailflock.features.verdicts import verdicts
from mailflock.learning.synthetic.demo.traffic import OUTBOUND_STREAM, TRAP, Arrival, arrivals
from mailflock.settings import DEFAULT_STREAM, Settings
from mailflock.settings.core import ROLES
from mailflock.settings.policy import Rule
from mailflock.store.queries import all_members, batch_named
from mailflock.store.stream import Stream

log = logging.getLogger("mailflock")

# All else is left behind, so that the demo cannot reach a real store, webhook or mail server.
_KEPT_SETTINGS = (
    "host",
    "port",
    "workers",
    "allowed_hosts",
    "model",
    "strictness",
    *(f"{role}_token" for role in ROLES),
    "trusted_proxies",
    "path_prefix",
)
_WINDOW_SIZE = 10_000
# The made-up postmaster gives a campaign its verdict at this size.
_NOTICED_SIZE = 30
_RULE = Rule(
    name="reported", action="hold", min_spam_reports=4, min_reported_share=0.03, verdict_for=3 * 86400
)


@contextmanager
def demo(configured: Settings) -> Iterator[Settings]:
    """Gives the settings of a service whose store is being fed, and removes the store at the end."""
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
            trap_addresses=(TRAP,),
            rules=(_RULE,),
        )
        with Detector(settings) as detector, _fed(detector, settings):
            yield settings


@contextmanager
def _fed(detector: Detector, settings: Settings) -> Iterator[None]:
    start, stop = time.time(), threading.Event()
    coming, tag = arrivals(start), blocks.block_typed("subject_tag", "[EXTERNAL]")
    blocks.add(detector.stream(DEFAULT_STREAM), tag, Author("the demo"), keep_text=True)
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
    ((_, outcome),) = detector.submit_all([arrival.submission], arrival.stream)
    campaign, stream = arrival.campaign, detector.stream(arrival.stream)
    if not isinstance(outcome, Assignment):
        log.warning("the demo lost a mail: %s", outcome)
        return
    if arrival.is_reported and outcome.action == "tag":
        reporter = arrival.submission.envelope.recipients[0]
        file_report(stream, by_id(stream, stored_id(outcome.mail_id)), "spam", reporter, settings)
    if campaign and campaign.verdict and outcome.batch_size == _NOTICED_SIZE:
        batch_id, author = stored_id(outcome.batch_id), Author("the demo", campaign.note)
        verdicts.give(
            stream, batch_id, verdicts.new_verdict(campaign.verdict, author, None, stream.now), author
        )
        if campaign.verdict == "reject":
            _recall(stream, batch_id, author)


def _recall(stream: Stream, batch_id: bytes, author: Author) -> None:
    now, members = stream.now, all_members(stream, batch_named(stream, batch_id))
    copies = [Recalled(each.id, each.recipients[0], each.queue_id, "INBOX", "Junk", now) for each in members]
    stream.transact(lambda tx: note_recalled(tx, batch_id, copies, author))
