"""Finds what a service adds below a person's note: how to join a meeting, or that the mail was scanned."""

import re

# Each service names the meeting's number, or else has a link of its own.
_MEETING_SIGNS = (
    *("Meeting ID", "Meeting number", "Meeting-ID", "Besprechungs-ID", "Vergadering-id", "ID riunione"),
    *("ID de réunion", "ID de reunión", "ID da Reunião", "meet.google.com/", "会議 ID", "会议 ID"),
)
APPENDED_SIGNS = (*_MEETING_SIGNS, "irus", "alware")
"""A text that has none of these needs no closer look."""

_MEETING = re.compile("|".join(map(re.escape, _MEETING_SIGNS)))
_RULE = r"[-_=─~:]{10,}+[^\S\n]*+$"
_MEETING_START = re.compile(
    rf"(?m)^(?:{_RULE}|.{{0,80}} is inviting you to |-- Do not delete |Join (?:\w++ ){{0,3}}[Mm]eet)"
)
_CLOSING_RULE = re.compile(rf"(?m)^{_RULE}")
# Without a closing rule, a sentence that has no number and no link is the author's again.
_PROSE = re.compile(r"\n\n(?=[^\n\d/]{50})|\Z")
# It speaks of the mail that it stands in, which a warning about the reader's computer does not.
_SCAN_NOTICE = re.compile(
    r"\n\n[-_=*\s]{0,100}+(?:This (?:e-?mail|message|mail)\b[^.]{0,160}?\b(?:scann|check|screen)ed"
    r"|(?:Scann|Check)ed)\b[^.]{0,60}?\b(?:[Vv]irus|[Mm]alware)"
)
# Anything longer is more likely the mail itself, and a shorter note may be only its greeting.
_MAX_HEADING_CHARS, _MAX_MEETING_CHARS, _MAX_NOTICE_CHARS, _MIN_NOTE_CHARS = 700, 2500, 900, 30


def appended_span(text: str) -> range:
    """Returns the places of the characters that a service has added. It is empty if there are none."""
    span = range(0)
    if notice := _SCAN_NOTICE.search(text, max(0, len(text.rstrip()) - _MAX_NOTICE_CHARS)):
        span = range(notice.start(), len(text))
    if (
        (sign := _MEETING.search(text))
        and (start := _MEETING_START.search(text, max(0, sign.start() - _MAX_HEADING_CHARS), sign.end()))
        and (end := _CLOSING_RULE.search(text, sign.end()) or _PROSE.search(text, sign.end()))
        and end.end() - start.start() <= _MAX_MEETING_CHARS
    ):
        span = range(start.start(), end.end())
    return span if len(text[: span.start].strip()) >= _MIN_NOTE_CHARS else range(0)
