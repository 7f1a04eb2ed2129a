"""Alerts on a state that lasts, such as a missing agent. Each has one alert, which closes when it is over."""

from msgspec.structs import replace

from mailflock.features.alerts.alerts import ALERTS, Alert, AlertKind
from mailflock.features.alerts.outbox import add_alert
from mailflock.settings import Settings
from mailflock.store.stream import Stream
from mailflock.store.tables import Table
from mailflock.store.transaction import Transaction

TROUBLES = Table("trouble", bytes)
"""By kind and topic, the key of the alert."""


def note_trouble(stream: Stream, settings: Settings, kind: AlertKind, topic: str, text: str | None) -> None:
    """Raises an alert with this sentence, unless the trouble has one. With None, the trouble is over."""

    def plan(tx: Transaction) -> None:
        alert_key = TROUBLES.get(tx, key := f"{kind}:{topic}".encode())
        alert = ALERTS.get(tx, alert_key) if alert_key else None
        if text and not alert:
            alert = Alert(tx.now, b"", "", "", 0, tx.now, "", "", kind, detail=text)
            TROUBLES.put(tx, key, add_alert(tx, alert, settings))
        elif alert_key and not text:
            TROUBLES.put(tx, key, None)
            ALERTS.put(tx, alert_key, alert and replace(alert, is_over=True))

    stream.transact(plan)
