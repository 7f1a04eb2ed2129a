"""Alerts, each written with the mail that raised it. So there is exactly one, however many workers run."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec

from mailflock.store.change import Change
from mailflock.window.records.alerting.outbox import OUTBOX
from mailflock.window.records.audit import Author
from mailflock.window.records.records import Page, Records, time_key
from mailflock.window.stored import Window
from mailflock.window.stream import Stream

Kind = Literal["burst", "account", "rule"]


class Alert(msgspec.Struct, frozen=True):
    time: float
    batch_id: bytes
    user: str
    client_address: str
    recipients: int
    since: float
    subject: str
    sender: str
    kind: Kind = "burst"
    rule: str = ""
    detail: str = ""
    """A rule's verdict and evidence, or an account's usual volume."""
    dismissed_by: str = ""


class RaisedAlert(NamedTuple):
    key: bytes
    alert: Alert
    for_webhook: bool


ALERTS = Records("alert", Alert)


def add_alert(change: Change, raised: RaisedAlert, record_age: float) -> None:
    key, alert, for_webhook = raised
    ALERTS.put(change, key, alert, alert.time + record_age)
    if for_webhook:
        OUTBOX.put(change, time_key(alert.time) + key, 0)


def dismissing(window: Window, key: bytes, author: Author) -> Change | None:
    """None if there is no such alert."""
    change = Change()
    if (alert := ALERTS.watch(window, key, change)) and not alert.dismissed_by:
        ALERTS.put(change, key, msgspec.structs.replace(alert, dismissed_by=author.name))
        author.sign(change, alert.batch_id, "dismissed")
    return change if alert else None


def latest_alerts(
    streams: Sequence[Stream], limit: int, cursor: bytes | None
) -> Page[tuple[bytes, Alert, str]]:
    """Each with its key and the name of its stream."""
    pages = {each.name: ALERTS.page(each.window, b"", limit + 1, cursor, descending=True) for each in streams}
    found = [(key, alert, name) for name, page in pages.items() for key, alert in page.items]
    found.sort(key=lambda each: each[0], reverse=True)
    return Page(found[:limit], found[limit - 1][0] if len(found) > limit else None)
