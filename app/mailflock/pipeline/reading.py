"""Parsing and fingerprinting, which several mails do together."""

from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass

from mailflock.errors import InputError
from mailflock.fingerprint.fingerprint import Fingerprint, fingerprints_of
from mailflock.fingerprint.picture import Picture
from mailflock.fingerprint.sifting import LeftOut
from mailflock.mail.limits import too_large
from mailflock.mail.mail import Head, Mail
from mailflock.mail.mailboxes.saved import as_mail
from mailflock.mail.parse import parse_mail
from mailflock.pipeline.contents import contents_of
from mailflock.pipeline.submission import Submission
from mailflock.window.records.excerpts import MAX_EXCERPT_CHARS

# Fingerprinting this many mails together costs about half as much for each as one at a time.
_GROUP_MAILS = 32
_GROUP_BYTES = 4 * 1024 * 1024


@dataclass(frozen=True, slots=True)
class Reading:
    submission: Submission
    head: Head
    fingerprint: Fingerprint
    opening: str
    """The start of its own text, for an excerpt."""
    links: list[str]
    own_blocks: bytes = b""
    """The keys of those that the fingerprint counts, one after another."""
    common_blocks: frozenset[bytes] = frozenset()
    """The keys of those that were left out as common."""


Read = Callable[[Iterable[Submission | InputError], int, Set[bytes]], Iterator[Reading | InputError]]
"""As `read_in_groups`."""


def read_in_groups(
    items: Iterable[Submission | InputError], max_bytes: int, common: Set[bytes] = frozenset()
) -> Iterator[Reading | InputError]:
    """Parses and fingerprints mails in order, reading a little ahead. A bad one gives an error.

    The blocks in `common` are left out. It may grow meanwhile.
    """
    for group in in_groups(items):
        yield from read_group(group, max_bytes, LeftOut(common))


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


def read_group(
    group: list[Submission | InputError], max_bytes: int, left_out: LeftOut
) -> list[Reading | InputError]:
    try:
        parsed = [_parsed(item, max_bytes, left_out) for item in group]
        readings = _readings([each for each in parsed if isinstance(each, tuple)], left_out)
        return [next(readings) if isinstance(each, tuple) else each for each in parsed]
    except Exception as error:
        # Mail is hostile and the parsers are many. A fault in one must cost only the mail that hit it.
        if len(group) > 1:
            return [read_group([item], max_bytes, left_out)[0] for item in group]
        return [InputError(f"the mail could not be read: {error!r}")]


def read_again(reading: Reading, left_out: LeftOut) -> Reading:
    (again,) = read_group([reading.submission], len(reading.submission.raw), left_out)
    if isinstance(again, InputError):
        raise again
    return again


def block_texts(reading: Reading) -> dict[bytes, str]:
    """They are needed too seldom to be carried along."""
    mail = parse_mail(as_mail(reading.submission.raw))
    return dict(contents_of(mail, LeftOut(reading.common_blocks), {}).blocks)


def _readings(parsed: list[tuple[Submission, Mail]], left_out: LeftOut) -> Iterator[Reading]:
    mails, decoded = [mail for _, mail in parsed], dict[bytes, Picture]()
    found = [contents_of(mail, left_out, decoded) for mail in mails]
    fingerprints = fingerprints_of(mails, [each.content for each in found], decoded)
    for (submission, mail), (content, blocks, common), fingerprint in zip(
        parsed, found, fingerprints, strict=True
    ):
        text = "" if content.is_sealed else content.text if mail.html else "\n".join(content.lines)
        own = b"".join({block.key: None for block in blocks if block.key not in common})
        yield Reading(
            submission, mail.head(), fingerprint, text[:MAX_EXCERPT_CHARS], content.links, own, common
        )


def _parsed(
    item: Submission | InputError, max_bytes: int, left_out: LeftOut
) -> tuple[Submission, Mail] | InputError:
    if isinstance(item, InputError):
        return item
    if len(item.raw) > max_bytes:
        return too_large(max_bytes)
    try:
        return item, parse_mail(as_mail(item.raw), as_format_1=left_out.as_format_1)
    except InputError as error:
        return error
