"""Alerts, and whether each was dealt with. That is worked out from what stands now, so it is never stale."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from mailflock.display import counted
from mailflock.engine.batch import LoadedBatch
from mailflock.engine.ids import public_id
from mailflock.engine.pin import Verdict
from mailflock.errors import NotFoundError
from mailflock.features.accounts.verdicts import verdict_on
from mailflock.features.audit.trail import Author, Entry, trail, trail_id
from mailflock.store.queries import find_batch
from mailflock.store.stream import Stream
from mailflock.store.tables import Page, Table, by_time, concealing, most_records
from mailflock.store.transaction import Transaction

AlertKind = Literal[
    "burst", "account", "rule", "extended", "disputed", "stopped", "reported", "agent", "held"
]
_ENTRIES_READ = 20


class Alert(msgspec.Struct, frozen=True):
    time: float
    batch_id: bytes
    """It is empty if the alert is about a trouble of the site."""
    user: str
    client_address: str
    recipients: int
    since: float
    subject: str
    sender: str
    kind: AlertKind = "burst"
    rule: str = ""
    detail: str = ""
    """A rule's verdict and evidence, an account's usual volume, or a whole sentence about a trouble."""
    dismissed_by: str = ""
    mail_id: bytes = b""
    """The mail that raised it, if one did."""
    is_over: bool = False
    """The trouble that it is about has ended."""

    @property
    def headline(self) -> str:
        """Returns what has happened, in words."""
        who = f"The account {self.user}" if self.user else f"The client {self.client_address}"
        recipients = counted(self.recipients, "recipient", "recipients")
        return {
            "burst": f"{who} sent one batch to {recipients}",
            "account": f"{who} sent mail to {recipients} ({self.detail})",
            "stopped": f"{who} sent mail to {recipients}, so the rule “{self.rule}” holds it ({self.detail})",
            "rule": f"The rule “{self.rule}” gave a verdict: {self.detail}",
            "extended": f"A verdict was extended: {self.detail}",
            "disputed": f"A verdict is disputed: {self.detail}",
            "reported": f"One mail has reached many, as through a list: {self.detail}",
        }.get(self.kind, self.detail)


ALERTS = Table(
    "alert",
    Alert,
    dated=by_time,
    most=most_records,
    without_text=concealing("user", "client_address", "sender", texts=["subject"]),
)


class Standing(NamedTuple):
    """An alert, with what stands now on its batch and its account."""

    key: bytes
    alert: Alert
    stream: str
    loaded: LoadedBatch | None
    account_verdict: Verdict | None
    was_settled: bool
    """Since it was raised, a person has lifted the verdict on what it is about, or their own has run out."""

    @property
    def verdict(self) -> Verdict | None:
        return self.loaded.verdict if self.loaded else None

    @property
    def is_about_account(self) -> bool:
        return bool(self.alert.user) and self.alert.kind in ("burst", "account", "stopped")

    @property
    def is_open(self) -> bool:
        """Says whether it still needs a look. A hold on one batch does not stop a hijacked account."""
        if self.alert.dismissed_by or self.alert.is_over or self.was_settled:
            return False
        if self.alert.kind == "stopped":  # It waits for a person's word.
            return bool(self.account_verdict and self.account_verdict.rule)
        if self.is_about_account:
            return not (self.account_verdict or (self.verdict and self.verdict.action == "allow"))
        if self.alert.kind in ("extended", "disputed"):  # A later verdict deals with these.
            return self.verdict.time <= self.alert.time if self.verdict else self.alert.kind == "disputed"
        return bool(self.verdict.rule) if self.verdict else self.alert.kind != "rule"

    @property
    def in_words(self) -> str:
        verdict = self.verdict
        parts = ["open" if self.is_open else "dismissed" if self.alert.dismissed_by else "dealt with"]
        if not self.alert.batch_id:
            return parts[0]
        if self.is_about_account:
            own = self.account_verdict
            parts.append(f"the account's verdict is {own.action}" if own else "the account can still send")
        whose = "a rule's" if verdict and verdict.rule else "the batch's"
        return "; ".join(
            [*parts, f"{whose} verdict is {verdict.action}" if verdict else "the batch has no verdict"]
        )


def standing_alerts(streams: Sequence[Stream], limit: int, cursor: bytes | None) -> Page[Standing]:
    """Returns a page of the alerts of these streams, the latest first."""
    pages = [(each, ALERTS.page(each, b"", limit + 1, cursor, descending=True)) for each in streams]
    found = [(key, alert, stream) for stream, page in pages for key, alert in page.items]
    found.sort(key=lambda each: each[0], reverse=True)
    items = [standing_of(stream, key, alert) for key, alert, stream in found[:limit]]
    return Page(items, found[limit - 1][0] if len(found) > limit else None)


def standing_of(stream: Stream, key: bytes, alert: Alert) -> Standing:
    account_verdict = verdict_on(stream, alert.user) if alert.user else None
    loaded = find_batch(stream, alert.batch_id) if alert.batch_id else None
    found = Standing(key, alert, stream.name, loaded, account_verdict, False)
    if not found.is_open or not alert.batch_id:
        return found
    batch_ids = found.loaded.ids if found.loaded else [alert.batch_id]
    entries = trail(stream, [trail_id(alert.user)] if found.is_about_account else batch_ids, _ENTRIES_READ)
    return found._replace(
        was_settled=any(each.time > alert.time and _settles(each) for each in entries.items)
    )


def _settles(entry: Entry) -> bool:
    return entry.event == "lifted" or bool(
        entry.event == "expired" and entry.before and not entry.before.rule
    )


def dismiss(stream: Stream, key: bytes, author: Author) -> bool:
    """Closes an alert, and says whether nobody had dismissed it before."""

    def plan(tx: Transaction) -> bool:
        if not (alert := ALERTS.get(tx, key)):
            raise NotFoundError(f"there is no alert {public_id(stream.name, key)!r}")
        if not alert.dismissed_by:
            ALERTS.put(tx, key, replace(alert, dismissed_by=author.name))
            author.sign(tx, "dismissed", alert.batch_id)
        return not alert.dismissed_by

    return stream.transact(plan)
