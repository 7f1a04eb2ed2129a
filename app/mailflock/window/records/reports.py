"""Users' reports of spam and of not spam. A batch keeps the latest of each reporter, and counts it once."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from mailflock.store.change import Change
from mailflock.store.items import ID_BYTES
from mailflock.window.evidence import Evidence
from mailflock.window.member import concealed
from mailflock.window.records.records import Records

Kind = Literal["spam", "ham"]


class Report(msgspec.Struct, frozen=True):
    kind: Kind
    reporter: str
    time: float
    mail_id: bytes
    """Empty if the report brought a mail that is like the batch's, and is not known itself."""
    expires: float


REPORTS = Records("report", Report)
"""By batch and reporter."""


def report_key(batch_id: bytes, reporter: str) -> bytes:
    return batch_id + concealed(reporter).encode()


def evidence_in(reports: Iterable[Report | None]) -> Evidence:
    kinds = [each.kind for each in reports if each]
    return Evidence(spam_reports=kinds.count("spam"), ham_reports=kinds.count("ham"))


def replace_report(change: Change, key: bytes, before: Report | None, after: Report | None) -> None:
    """The same change must count it in its batch, whose revision is what keeps two writers apart."""
    if before:
        REPORTS.cancel_expiry(change, key, before.expires)
    if after:
        REPORTS.put(change, key, after, after.expires)
    else:
        REPORTS.drop(change, key)


def in_batch(key: bytes, batch_id: bytes) -> bytes:
    return batch_id + key[ID_BYTES:]
