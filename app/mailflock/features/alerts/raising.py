"""The alerts that a mail raises. Each is written with that mail, so there is one however many workers run."""

import msgspec
from msgspec.structs import replace

from mailflock.engine.batch import Spans
from mailflock.engine.decide import Decision
from mailflock.engine.distinct import hashed
from mailflock.engine.member import Member
from mailflock.features.accounts.hijacking import apply_account_rules, usual_in_words
from mailflock.features.accounts.verdicts import account_key
from mailflock.features.accounts.volume import ACCOUNTS, DAY, Account, Burst, is_watched, tallied, with_volume
from mailflock.features.alerts.alerts import Alert, AlertKind
from mailflock.features.alerts.outbox import add_alert
from mailflock.features.incidents.agents import agents_of
from mailflock.reading.envelope import Envelope
from mailflock.settings import Settings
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
"""By batch and sender. Each is a record of its own, so that a batch's senders do not conflict.

Redis's fetch.lua reads them with their batches, by this table's name.
"""


def tallied_as(member: Member, envelope: Envelope, stream: str, settings: Settings) -> bytes:
    """Returns how the keys of a mail's tallies end, or nothing if it has none."""
    is_tallied = (envelope.user or envelope.client_address) and is_watched(envelope, stream, settings)
    return _sender_of(member).to_bytes(4) if is_tallied and settings.alert_recipients else b""


def _sender_of(member: Member) -> int:
    return hashed(member.user or member.client_address)


def raise_alerts(tx: Transaction, decision: Decision, envelope: Envelope, settings: Settings) -> list[bytes]:
    """Counts a new mail for its sender, and returns the keys of the alerts that it raises."""
    member, batch, raised = decision.member, decision.after.batch, list[Alert]()
    if rule := decision.rule:
        detail = f"{rule.action} after {batch.evidence.in_words(batch.size)}"
        if rule.recall and agents_of(tx.stream, "dovecot"):
            detail += "; its delivered copies are being moved to Junk"
        raised.append(_alert("rule", member, Burst(batch.recipients, batch.first_time), detail, rule.name))
    elif decision.after.pin is not decision.before.pin and (verdict := decision.after.verdict):
        detail = f"{verdict.action} now also reaches mail that it had spared, after evidence against that"
        raised.append(_alert("extended", member, Burst(batch.recipients, batch.first_time), detail))
    if member.exemption != "alert" and is_watched(envelope, tx.name, settings):
        burst = _count_for_batch(tx, decision, settings) if settings.alert_recipients else None
        of_batch = _alert("burst", member, burst) if burst else None
        is_counted = member.user and (settings.account_alert_recipients or settings.account_rules)
        if alert := _count_for_account(tx, member, envelope, settings, of_batch) if is_counted else of_batch:
            raised.append(alert)
    return [add_alert(tx, each, settings) for each in raised]


def _count_for_account(
    tx: Transaction, member: Member, envelope: Envelope, settings: Settings, alert: Alert | None
) -> Alert | None:
    """Counts a mail for its account, and returns the one alert that says most, which may be the given one."""
    before = ACCOUNTS.get(tx, key := account_key(member.user)) or Account(member.user)
    after, burst = with_volume(before, member, settings)
    after, hijack = apply_account_rules(tx, after, member, envelope, settings)
    if hijack and hijack.rule.observe:
        detail = f"{hijack.why}; the rule {hijack.rule.name} would hold it, but only observes"
        alert = _alert("account", member, hijack.burst, detail, hijack.rule.name)
    elif hijack:
        alert = _alert("stopped", member, hijack.burst, hijack.why, hijack.rule.name)
    elif member.reason == "account":  # It is stopped already.
        alert = None
    elif burst and not alert and member.time >= before.alerted + settings.alert_within:
        alert = _alert("account", member, burst, usual_in_words(before.usual(member.time)))
    after = replace(after, alerted=member.time) if alert or burst else after
    if after != before:
        ACCOUNTS.put(tx, key, replace(after, last_day=int(tx.now // DAY)))
    return alert


def _count_for_batch(tx: Transaction, decision: Decision, settings: Settings) -> Burst | None:
    """Adds a mail to its sender's tally for the batch, or for one merged into it, and returns any burst."""
    member, loaded = decision.member, decision.before
    sender = _sender_of(member)
    keys = [] if member.opened_batch else [each + sender.to_bytes(4) for each in loaded.ids]
    stored = (each.spans for each in TALLIES.get_all(tx, keys).values())
    before = next(stored, loaded.batch.tallies.get(sender, ()))
    added = max(1, len(member.recipients))
    spans, burst = tallied(before, member.time, added, settings.alert_recipients, settings.alert_within)
    if member.opened_batch:
        tx.put_batch(decision.after.with_counts(tallies={sender: spans}))
    elif spans != before:
        TALLIES.put(tx, keys[0], Tally(spans, tx.now))
    return burst


def _alert(kind: AlertKind, member: Member, burst: Burst, detail: str = "", rule: str = "") -> Alert:
    who, what = (member.user, member.client_address), (member.fingerprint.subject, member.sender)
    time = member.arrival / 1e6
    return Alert(time, member.batch_id, *who, *burst, *what, kind, rule, detail, mail_id=member.id)
