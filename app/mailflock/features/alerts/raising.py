"""The alerts that a mail raises. Each is written with that mail, so there is one however many workers run."""

import msgspec

from mailflock.engine.batch import Spans
from mailflock.engine.decide import Decision
from mailflock.engine.distinct import hashed
from mailflock.engine.member import Member, bare
from mailflock.features.accounts.volume import Burst, count_for_account, tallied
from mailflock.features.alerts.alerts import Alert, AlertKind
from mailflock.features.alerts.outbox import add_alert
from mailflock.reading.envelope import Envelope
from mailflock.settings import Settings
from mailflock.settings.values import is_in
from mailflock.store.tables import Table, by_time, most_records
from mailflock.store.transaction import Transaction


class Tally(msgspec.Struct, array_like=True, frozen=True):
    """How many recipients one account or client has lately sent one batch to."""

    spans: Spans
    time: float


TALLIES = Table(
    "tally",
    Tally,
    dated=by_time,
    kept=lambda settings: settings.alert_within,
    most=most_records,
    is_exported=False,
)
"""By batch and sender. Each is a record of its own, so that a batch's senders do not conflict."""


def raise_alerts(tx: Transaction, decision: Decision, envelope: Envelope, settings: Settings) -> list[bytes]:
    """Counts a new mail for its sender, and returns the keys of the alerts that it raises."""
    member, batch, raised = decision.member, decision.after.batch, list[Alert]()
    if rule := decision.rule:
        detail = f"{rule.action} after {batch.evidence.in_words(batch.size)}"
        raised.append(_alert("rule", member, Burst(batch.recipients, batch.first_time), detail, rule.name))
    elif decision.after.pin is not decision.before.pin and (verdict := decision.after.verdict):
        detail = f"{verdict.action} now also reaches mail that it had spared, after evidence against that"
        raised.append(_alert("extended", member, Burst(batch.recipients, batch.first_time), detail))
    if _is_watched(envelope, tx.name, settings):
        if burst := _count_for_batch(tx, decision, settings) if settings.alert_recipients else None:
            raised.append(_alert("burst", member, burst))
        is_counted = member.user and settings.account_alert_recipients
        if found := is_counted and count_for_account(tx, member, settings, has_burst=bool(burst)):
            usual = f"usually at most {found[1]:,}" if found[1] else "no earlier mail is known"
            raised.append(_alert("account", member, found[0], usual))
    return [add_alert(tx, each, settings) for each in raised]


def _is_watched(envelope: Envelope, stream: str, settings: Settings) -> bool:
    """Says whether a mail is outbound, and not from one of the site's own bulk senders."""
    if is_in(envelope.client_address, settings.alert_exempt_networks):
        return False
    if envelope.user:
        return bare(envelope.user).lower() not in settings.alert_exempt_users
    is_outbound = stream == settings.outbound_stream or is_in(
        envelope.client_address, settings.alert_networks
    )
    return is_outbound and bool(envelope.client_address)


def _count_for_batch(tx: Transaction, decision: Decision, settings: Settings) -> Burst | None:
    """Adds a mail to its sender's tally for the batch, or for one merged into it, and returns any burst."""
    member, loaded = decision.member, decision.before
    sender = hashed(member.user or member.client_address)
    keys = [] if member.opened_batch else [each + sender.to_bytes(4) for each in loaded.ids]
    stored = (each.spans for each in TALLIES.get_all(tx, keys).values())
    before = next(stored, loaded.batch.tallies.get(sender, ()))
    spans, burst = tallied(before, member, settings.alert_recipients, settings.alert_within)
    if member.opened_batch:
        tx.put_batch(decision.after.with_counts(tallies={sender: spans}))
    elif spans != before:
        TALLIES.put(tx, keys[0], Tally(spans, tx.now))
    return burst


def _alert(kind: AlertKind, member: Member, burst: Burst, detail: str = "", rule: str = "") -> Alert:
    who, what = (member.user, member.client_address), (member.fingerprint.subject, member.sender)
    return Alert(
        member.arrival / 1e6, member.batch_id, *who, *burst, *what, kind, rule, detail, "", member.id
    )
