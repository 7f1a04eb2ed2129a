"""Prometheus metrics, summed over all workers."""

import os
from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from mailflock.admission.arrival import Assignment
from mailflock.engine.member import Action
from mailflock.errors import StoreError
from mailflock.features.alerts.outbox import Way, count_waiting
from mailflock.features.upkeep import BOUNDED
from mailflock.server.health import Health
from mailflock.store.interface import Risk
from mailflock.store.sort_keys import ARRIVALS, arrival_in
from mailflock.store.stream import Stream
from mailflock.store.tables import entries_under

SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_OUTCOMES = ("joined", "opened", "refused", "store_error")
# Other metrics without a stream add up all of them, and would show one tenant the others' traffic.
_OF_NO_STREAM = ("mailflock_store_up", "mailflock_store_writable", "mailflock_store_risk", "mailflock_model")
_SECONDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.5, 2)

# For what a worker counts itself.
REGISTRY = CollectorRegistry()
_MAILS = Counter("mailflock_mails", "Mails taken, by outcome", ["stream", "outcome"], registry=REGISTRY)
_ACTIONS = Counter(
    "mailflock_actions", "Mails by action and reason", ["stream", "action", "reason"], registry=REGISTRY
)
_ALERTS = Counter("mailflock_alerts", "Alerts raised", ["stream"], registry=REGISTRY)
WEBHOOK_POSTS = Counter("mailflock_webhook_posts", "Posts of alerts", ["outcome"], registry=REGISTRY)
ALERT_MAILS = Counter("mailflock_alert_mails", "Mails to alert_to", ["outcome"], registry=REGISTRY)


class Metrics:
    post_seconds = Histogram(
        "mailflock_post_seconds", "Time to answer a single post", buckets=_SECONDS, registry=REGISTRY
    )
    late_records = Counter(
        "mailflock_late_records",
        "Mails that the milter answered before they were recorded: delayed, and then recorded or lost",
        ["stream", "action", "state"],
        registry=REGISTRY,
    )
    reports = Counter("mailflock_reports", "Users' reports", ["stream", "kind", "outcome"], registry=REGISTRY)
    taken_back = Counter(
        "mailflock_taken_back",
        "Mails that an operator recalled, restored, released or deleted",
        ["stream", "event"],
        registry=REGISTRY,
    )
    shed = Counter("mailflock_shed_requests", "Requests refused because of overload", registry=REGISTRY)

    def __init__(self, streams: Sequence[Stream], health: Health) -> None:
        self._health = health
        self._registry = CollectorRegistry()
        if SHARED_FOLDER_VARIABLE in os.environ:
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        else:
            self._registry.register(REGISTRY)
        self._registry.register(_WindowGauges(streams))
        self._mails = {(s.name, each): _MAILS.labels(s.name, each) for s in streams for each in _OUTCOMES}
        for outcome in ("delivered", "failed", "given_up"):
            WEBHOOK_POSTS.labels(outcome)
        for outcome in ("sent", "failed"):
            ALERT_MAILS.labels(outcome)
        for stream in streams:
            _ALERTS.labels(stream.name)  # Prometheus sees an increase only from a series that it knew.
            for action, state in product(get_args(Action), ("delayed", "recorded", "lost")):
                self.late_records.labels(stream.name, action, state)

    def count(self, stream: str, outcome: Assignment | Exception) -> Assignment | Exception:
        if isinstance(outcome, Assignment):
            stream = outcome.batch_id.rpartition("-")[0]  # Its recipients may have chosen another.
            name = "opened" if outcome.new_batch else "joined"
            _ACTIONS.labels(stream, outcome.action, outcome.reason).inc()
            if outcome.alert_id:
                self.count_alert(stream)
        else:
            name = "store_error" if isinstance(outcome, StoreError) else "refused"
        self._mails[stream, name].inc()
        return outcome

    def count_alert(self, stream: str) -> None:
        _ALERTS.labels(stream).inc()

    def exposition(self, streams: Collection[str] | None, *, is_writable: bool) -> bytes:
        """Returns the metrics of these streams, or of all. It reads the store, so it may block."""
        writable = GaugeMetricFamily("mailflock_store_writable", "1 if the store takes new mail", is_writable)
        risks = GaugeMetricFamily(
            "mailflock_store_risk", "1 if the store loses data in this way", labels=["kind"]
        )
        for risk in get_args(Risk):
            risks.add_metric([risk], risk in self._health.risks)
        return generate_latest(_SomeStreams([*self._registry.collect(), writable, risks], streams))


class _SomeStreams(Collector):
    def __init__(self, metrics: list[Metric], streams: Collection[str] | None) -> None:
        self._metrics = metrics
        self._streams = streams

    def collect(self) -> Iterator[Metric]:
        for metric in self._metrics:
            if self._streams is not None and metric.name not in _OF_NO_STREAM:
                metric.samples = [
                    each for each in metric.samples if each.labels.get("stream") in self._streams
                ]
            yield metric


class _WindowGauges(Collector):
    def __init__(self, streams: Sequence[Stream]) -> None:
        self._streams = streams

    def collect(self) -> Iterator[Metric]:
        mails, batches, age = (
            GaugeMetricFamily(f"mailflock_window_{name}", meaning, labels=["stream"])
            for name, meaning in (
                ("mails", "Mails in the window"),
                ("batches", "Batches in the window, lone mails included"),
                ("age_seconds", "Age of the oldest mail in the window"),
            )
        )
        waiting = GaugeMetricFamily(
            "mailflock_webhook_waiting", "Alerts that it has yet to take", labels=["stream"]
        )
        records = GaugeMetricFamily(
            "mailflock_records", "What is kept beside the window", labels=["stream", "kind"]
        )
        up = True
        try:
            for stream in self._streams:
                counts = stream.window.counts()
                mails.add_metric([stream.name], counts.mails)
                batches.add_metric([stream.name], counts.batches)
                age.add_metric([stream.name], _age_of(stream))
                waiting.add_metric([stream.name], count_waiting(stream, Way.WEBHOOK))
                for kind in BOUNDED:
                    records.add_metric([stream.name, kind.name], kind.count(stream))
        except StoreError:
            up = False
        yield from (
            mails,
            batches,
            age,
            waiting,
            records,
            GaugeMetricFamily("mailflock_store_up", "1 if the store answers", up),
        )


def _age_of(stream: Stream) -> float:
    oldest = entries_under(stream.window, ARRIVALS, 1).items
    return stream.now - arrival_in(oldest[0]) / 1e6 if oldest else 0.0
