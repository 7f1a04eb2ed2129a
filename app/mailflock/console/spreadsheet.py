"""Writes lists as CSV that a spreadsheet opens as text, whatever a mail says."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from datetime import datetime

from pydantic import BaseModel

from mailflock.display import inert_cell
from mailflock.engine.batch import LoadedBatch
from mailflock.engine.member import Member
from mailflock.features.alerts.alerts import Standing
from mailflock.features.audit.trail import Entry
from mailflock.server.alert_facts import AlertFacts
from mailflock.server.web.schemas.facts import BatchFacts, EvidenceFacts, MailFacts, VerdictFacts
from mailflock.server.web.schemas.verdicts import AuditEntry

BATCH_COLUMNS, MAIL_COLUMNS = list(BatchFacts.model_fields), list(MailFacts.model_fields)
AUDIT_COLUMNS, ALERT_COLUMNS = list(AuditEntry.model_fields), list(AlertFacts.model_fields)
# Where the list separator is a semicolon, a spreadsheet starts a new cell after each.
_FORMULA_AFTER_SEMICOLON = re.compile(r';(?=[\s"]*[=+@-])')


def heading(columns: Sequence[str]) -> str:
    # Without the byte-order mark, Excel reads the file in the machine's legacy encoding.
    return "\ufeff" + ",".join(columns) + "\r\n"


def batch_lines(batches: Iterable[LoadedBatch], stream: str) -> str:
    return _lines(BatchFacts.of(each, stream) for each in batches)


def mail_lines(mails: Iterable[tuple[str, Member]], _: str) -> str:
    """Returns a line for each mail, which names its own stream."""
    return _lines(MailFacts.of(member, stream) for stream, member in mails)


def audit_lines(entries: Iterable[Entry], stream: str) -> str:
    return _lines(AuditEntry.of(each, stream) for each in entries)


def alert_lines(alerts: Iterable[Standing], _: str) -> str:
    """Returns a line for each alert, which names its own stream."""
    return _lines(map(AlertFacts.of, alerts))


def _lines(rows: Iterable[BaseModel]) -> str:
    out = io.StringIO()
    csv.writer(out, quoting=csv.QUOTE_NONNUMERIC).writerows(
        [_cell(value) for _, value in row] for row in rows
    )
    return out.getvalue()


def _cell(value: object) -> object:
    match value:
        case str():
            return _FORMULA_AFTER_SEMICOLON.sub(";'", inert_cell(value))
        case list():
            return _cell(" ".join(value))
        case datetime():
            return f"{value:%Y-%m-%dT%H:%M:%SZ}"
        case VerdictFacts():
            return value.action
        case EvidenceFacts():
            return " ".join(f"{name}={count}" for name, count in value)
    return value
