"""How a mail, a pin and a line of an export of format 1 become those of format 2.

Format 1 differs in these ways:

- Its first release made shorter fingerprints, with no block left out. It kept link domains only in excerpts,
  and Message-IDs with their comments. Its verdicts reached a mail by its score alone.
- Each record had its own time of expiry, and an alias was a bare id.
- The source of an unfinished merge kept its pin and its id until its last mail had moved.
- A verdict listed the mails that it froze, for an undo.
- A batch stayed pinned after its corrections were withdrawn.
- Its subjects, excerpts and common blocks were not masked, and its search index had their codes.
"""

import time
from typing import Any

import msgspec
from msgspec.structs import replace

from mailflock.engine.member import Member
from mailflock.engine.pin import Pin
from mailflock.features.accounts.verdicts import ACCOUNT_VERDICTS
from mailflock.features.alerts.alerts import ALERTS
from mailflock.features.audit.trail import AUDIT, BATCH_AUDIT
from mailflock.features.backup.export_file import Line, readable, restored
from mailflock.features.common_blocks.blocks import COMMON_BLOCKS
from mailflock.features.corrections.corrections import CORRECTIONS, Correction
from mailflock.features.evidence.reports import REPORTS
from mailflock.features.incidents.held_mail import HELD
from mailflock.features.incidents.recall import RECALLS
from mailflock.reading.fingerprint import MAX_SUBJECT_CHARS
from mailflock.reading.layout import FINGERPRINT_BYTES, SPANS
from mailflock.reading.masking import masked, masked_with_hints
from mailflock.store.queries import ALIASES
from mailflock.store.tables import PINS

# The length of the first release's fingerprints.
_FIRST_RELEASE_BYTES = SPANS["subject_tags"].start
# By table, the field that has a mail's text.
TEXT_FIELDS = {HELD.name: "subject", ALERTS.name: "subject", COMMON_BLOCKS.name: "text"}


def upgraded_line(text: bytes) -> Line:
    """Returns a line of an export of format 1 as format 2 has it."""
    fields = _renamed(msgspec.json.decode(text, type=dict[str, Any]))
    expires, line = fields.pop("expires", None), msgspec.convert(fields, Line)
    if line.kind in (PINS.name, ACCOUNT_VERDICTS.name, AUDIT.name, BATCH_AUDIT.name):
        for verdict in map(line.value.get("pin", line.value).get, ("verdict", "before", "after")):
            (verdict or {}).pop("froze", None)
    if line.kind == ALIASES.name:
        line.value = {"batch_id": line.value, "time": time.time() if expires else None}
    elif line.kind in (HELD.name, RECALLS.name, REPORTS.name):
        del line.value["expires"]
    elif line.kind == PINS.name:
        line.value["pin"] = readable(upgraded_pin(restored(line.value["pin"], Pin), line.value["pin"]))
    elif line.kind == CORRECTIONS.name:
        line.value = readable(restored(line.value, Correction).edited(upgraded_copy))
    if (name := TEXT_FIELDS.get(line.kind)) and name in line.value:
        line.value[name] = masked(line.value[name])
    return line


def _renamed(value: Any) -> Any:
    """Returns a part of an old export, with today's name for the link domains of each mail in it."""
    if not isinstance(value, dict):
        return list(map(_renamed, value)) if isinstance(value, list) else value
    names = {"link_domains": "other_link_domains"} if "fingerprint" in value else {}
    return {names.get(name, name): _renamed(each) for name, each in value.items()}


def upgraded_pin(pin: Pin, fields: dict[str, Any]) -> Pin:
    """Returns a pin in format 2. `fields` are as they were stored, and the first release had no `rule`."""
    if pin.verdict and "rule" not in fields["verdict"]:
        pin = replace(pin, verdict=replace(pin.verdict, whole_template=True))
    return pin.edited(upgraded_copy)


def upgraded_copy(member: Member) -> Member:
    """Returns a mail as a pin or a correction keeps it. No search finds those, so they have no hints."""
    return replace(with_masked_subject(padded(member)), subject_hints=())


def with_masked_subject(member: Member) -> Member:
    subject, hints = masked_with_hints(member.subject)
    start, rest = subject[:MAX_SUBJECT_CHARS], subject[MAX_SUBJECT_CHARS:]
    fingerprint = member.fingerprint._replace(subject=start)
    return replace(member, fingerprint=fingerprint, rest_of_subject=rest, subject_hints=hints)


def padded(member: Member) -> Member:
    """Returns the mail with the views that it lacks as zeros, which reads as absent."""
    if len(views := member.fingerprint.views) >= FINGERPRINT_BYTES:
        return member
    fingerprint = member.fingerprint._replace(views=views.ljust(FINGERPRINT_BYTES, b"\0"))
    return replace(member, fingerprint=fingerprint, counts_every_block=len(views) <= _FIRST_RELEASE_BYTES)
