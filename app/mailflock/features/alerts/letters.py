"""What the mails to the postmaster say. Text from other mail is kept to one line, and out of the headers."""

import socket
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime
from typing import NamedTuple

from mailflock.display import counted, inert
from mailflock.engine.ids import public_id
from mailflock.features.alerts.alerts import AlertKind, Standing
from mailflock.features.alerts.own_mail import ID_START
from mailflock.settings import Settings

_MOST_LISTED = 20
# The most urgent come first.
_TITLES: dict[AlertKind, str] = {
    "stopped": "an account's mail is held",
    "rule": "a rule has given a verdict",
    "reported": "many users have reported one mail",
    "account": "an account sends far more than usual",
    "burst": "a sender has sent one batch to many",
    "agent": "an agent is missing or stuck",
    "disputed": "users dispute a verdict",
    "extended": "a verdict was extended",
    "held": "held mail is growing old",
}


class Letter(NamedTuple):
    subject: str
    text: str

    def as_mail(self, settings: Settings, now: float) -> bytes:
        mail, sender = EmailMessage(SMTP), sender_of(settings)
        mail["From"], mail["To"] = f"mailflock <{sender}>", ", ".join(settings.alert_to)
        mail["Subject"] = f"mailflock: {self.subject}"
        mail["Date"] = format_datetime(datetime.fromtimestamp(now, UTC))
        mail["Message-ID"] = f"{ID_START}{uuid.uuid4().hex[:20]}@{sender.rpartition('@')[2]}>"
        mail["Auto-Submitted"] = "auto-generated"
        mail.set_content(self.text, cte="quoted-printable")
        return mail.as_bytes()


def sender_of(settings: Settings) -> str:
    return settings.alert_from or f"mailflock@{socket.getfqdn()}"


def about_alerts(alerts: Sequence[Standing], settings: Settings) -> Letter:
    first, *others = ranked = sorted(alerts, key=lambda each: [*_TITLES].index(each.alert.kind))
    console = str(settings.url or "").rstrip("/")
    parts = [_paragraph(each, console) for each in ranked[:_MOST_LISTED]]
    if rest := Counter(_TITLES[each.alert.kind] for each in ranked[_MOST_LISTED:]):
        parts.append("\n".join(f"{count:,} more: {title}." for title, count in rest.items()))
    page = f", and so does {console}/alerts" if console else ""
    parts.append(f"`mailflock alerts` lists all alerts{page}")
    more = f", and {counted(len(others), 'more alert', 'more alerts')}" if others else ""
    return Letter(_TITLES[first.alert.kind] + more, "\n\n".join(parts))


def about_week(by_stream: Mapping[str, Counter[str]], since: float, until: float) -> Letter:
    """Takes each stream's counts, which all have the same names."""
    totals = Counter[str]()
    for each in by_stream.values():
        totals.update(each)
    rows = {"all streams": totals, **by_stream} if len(by_stream) > 1 else by_stream
    parts = [f"From {_minute(since)} to {_minute(until)}:"]
    for name, counts in rows.items():
        if counts is totals or counts.total() or len(rows) == 1:
            parts.append("\n".join([name, *(f"{count:>10,}  {what}" for what, count in counts.items())]))
    subject = ", ".join(f"{totals[each]:,} {each}" for each in ("held", "released", "recalled"))
    return Letter(f"last week, {subject}", "\n\n".join(parts))


def _paragraph(found: Standing, console: str) -> str:
    alert = found.alert
    batch = public_id(found.stream, alert.batch_id) if alert.batch_id else ""
    facts = {
        "Time": _minute(alert.time),
        "Subject": alert.subject,
        "From": alert.sender,
        "Client": alert.client_address if found.is_about_account else "",
        "Now": found.in_words,
        "See": batch and (f"{console}/batches/{batch}" if console else f"mailflock incident {batch}"),
    }
    lines = [alert.headline, *(f"  {name + ':':9}{value}" for name, value in facts.items() if value)]
    if alert.kind == "stopped":
        lines.append("  If it is hijacked, change its password. If not, add it to alert_exempt_users.")
        lines.append("  Its mail is held until you run `mailflock account lift`.")
    return "\n".join(map(inert, lines))


def _minute(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%a %Y-%m-%d %H:%M} UTC"
