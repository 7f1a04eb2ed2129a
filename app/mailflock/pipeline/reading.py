"""Parsing and fingerprinting, which several mails do together."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from mailflock.errors import InputError
from mailflock.fingerprint.fingerprint import Fingerprint, fingerprints_of
from mailflock.mail.content import own_content
from mailflock.mail.limits import too_large
from mailflock.mail.mail import Head, Mail
from mailflock.mail.parse import parse_mail
from mailflock.pipeline.submission import Submission
from mailflock.window.records.excerpts import MAX_EXCERPT_CHARS

# Fingerprinting this many mails together costs about half as much for each as one at a time.
_GROUP_MAILS = 64
_GROUP_BYTES = 4 * 1024 * 1024


@dataclass(frozen=True, slots=True)
class Reading:
    submission: Submission
    head: Head
    fingerprint: Fingerprint
    opening: str
    """The start of its own text, for an excerpt."""
    links: list[str]


Read = Callable[[Iterable[Submission | InputError], int], Iterator[Reading | InputError]]
"""As `read_in_groups`."""


def read_in_groups(
    items: Iterable[Submission | InputError], max_bytes: int
) -> Iterator[Reading | InputError]:
    """Parses and fingerprints mails in order, reading a little ahead. A bad one gives an error."""
    for group in in_groups(items):
        yield from read_group(group, max_bytes)


def in_groups(items: Iterable[Submission | InputError]) -> Iterator[list[Submission | InputError]]:
    group: list[Submission | InputError] = []
    size = 0
    for item in items:
        group.append(item)
        size += len(item.raw) if isinstance(item, Submission) else 0
        if len(group) == _GROUP_MAILS or size > _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def read_group(group: list[Submission | InputError], max_bytes: int) -> list[Reading | InputError]:
    try:
        parsed = [_parsed(item, max_bytes) for item in group]
        readings = _readings([each for each in parsed if isinstance(each, tuple)])
        return [next(readings) if isinstance(each, tuple) else each for each in parsed]
    except Exception as error:
        # Mail is hostile and the parsers are many. A fault in one must cost only the mail that hit it.
        if len(group) > 1:
            return [read_group([item], max_bytes)[0] for item in group]
        return [InputError(f"the mail could not be read: {error!r}")]


def _readings(parsed: list[tuple[Submission, Mail]]) -> Iterator[Reading]:
    mails = [mail for _, mail in parsed]
    contents = list(map(own_content, mails))
    for (submission, mail), content, fingerprint in zip(
        parsed, contents, fingerprints_of(mails, contents), strict=True
    ):
        text = content.text if mail.html else "\n".join(content.lines)
        yield Reading(submission, mail.head(), fingerprint, text[:MAX_EXCERPT_CHARS], content.links)


def _parsed(item: Submission | InputError, max_bytes: int) -> tuple[Submission, Mail] | InputError:
    if isinstance(item, InputError):
        return item
    if len(item.raw) > max_bytes:
        return too_large(max_bytes)
    try:
        return item, parse_mail(item.raw)
    except InputError as error:
        return error
