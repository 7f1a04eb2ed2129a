"""Parsing and fingerprinting. Nothing here looks at the window."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import NamedTuple, TypeVar

from mailflock.errors import InputError
from mailflock.pipeline.groups import in_groups
from mailflock.pipeline.submission import Submission
from mailflock.reading.contents import all_in, contents_of, opened_in
from mailflock.reading.fingerprint import Fingerprint, fingerprint_of
from mailflock.reading.limits import too_large
from mailflock.reading.mail import Head, Mail
from mailflock.reading.mailboxes.saved import as_mail
from mailflock.reading.mime.parse import parse_mail
from mailflock.reading.picture import Picture
from mailflock.reading.sifting import LeftOut, Sifted
from mailflock.reading.written import written_in
from mailflock.window.records.excerpts import MAX_EXCERPT_CHARS, MAX_LINK_DOMAINS

Item = TypeVar("Item")
Result = TypeVar("Result")

# Enough for the host.
_KEPT_LINK_CHARS = 300
_HASHED_FILES = 4


class Parsed(NamedTuple):
    submission: Submission
    mail: Mail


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
    files: tuple[bytes, ...] = ()
    """The SHA-256 of its first attachments."""
    other_readings: dict[LeftOut, "Reading"] = field(default_factory=dict, compare=False)
    """So that deciding anew, after a conflict, opens no file again."""


Read = Callable[[Iterable[Submission | InputError], int, Set[bytes]], Iterator[list[Reading | InputError]]]
"""As `read_in_groups`."""


def read_in_groups(
    items: Iterable[Submission | InputError], max_bytes: int, common: Set[bytes] = frozenset()
) -> Iterator[list[Reading | InputError]]:
    """Parses and fingerprints mails in order, a group at a time. A bad one gives an error.

    The blocks in `common` are left out. It may grow meanwhile.
    """
    for group in in_groups(items):
        yield read_group(parse_group(group, max_bytes), LeftOut(common))


def parse_group(
    group: Sequence[Submission | InputError], max_bytes: int, *, as_format_1: bool = False
) -> list[Parsed | InputError]:
    def parsed(submission: Submission) -> Parsed:
        if len(submission.raw) > max_bytes:
            raise too_large(max_bytes)
        return Parsed(submission, parse_mail(as_mail(submission.raw), as_format_1=as_format_1))

    return _each(parsed, group)


def read_group(group: Sequence[Parsed | InputError], left_out: LeftOut) -> list[Reading | InputError]:
    """Each step runs over all before the next, and so stays in the CPU's cache. That saves a fifth."""
    decoded: dict[bytes, Picture] = {}
    written = _each(lambda item: (item, written_in(item.mail, as_format_1=left_out.as_format_1)), group)
    opened = _each(lambda item: (*item, opened_in(item[0].mail, decoded, left_out)), written)
    found = _each(lambda item: (item[0], contents_of(item[0].mail, item[1], item[2], left_out)), opened)
    return _each(lambda item: _reading(*item, decoded), found)


def _reading(parsed: Parsed, found: Sifted, decoded: dict[bytes, Picture]) -> Reading:
    (submission, mail), (content, blocks, common) = parsed, found
    text = "" if content.is_sealed else content.text if mail.html else "\n".join(content.lines)
    own = b"".join({block.key: None for block in blocks if block.key not in common})
    fingerprint = fingerprint_of(mail, content, decoded)
    files = tuple(sha256(each.content).digest() for each in content.attachments[:_HASHED_FILES])
    opening = text[:MAX_EXCERPT_CHARS]
    return Reading(submission, mail.head(), fingerprint, opening, content.links, own, common, files)


def read_again(reading: Reading, left_out: LeftOut) -> Reading:
    """A mail whose bytes were let go stays as it was read, unless it was read this way before."""
    if not (raw := reading.submission.raw):
        return reading.other_readings.get(left_out, reading)
    if left_out not in reading.other_readings:
        parsed = parse_group([reading.submission], len(raw), as_format_1=left_out.as_format_1)
        (again,) = read_group(parsed, left_out)
        if isinstance(again, InputError):
            raise again
        reading.other_readings[left_out] = again
    return reading.other_readings[left_out]


def without_raw(reading: Reading) -> Reading:
    """For keeping long. It is small whatever the mail's size, and has the other readings so far."""
    others = {left_out: without_raw(each) for left_out, each in reading.other_readings.items()}
    links = [link[:_KEPT_LINK_CHARS] for link in reading.links[:MAX_LINK_DOMAINS]]
    return replace(
        reading, submission=replace(reading.submission, raw=b""), links=links, other_readings=others
    )


def block_texts(reading: Reading) -> dict[bytes, str]:
    """They are needed too seldom to be carried along."""
    if not (raw := reading.submission.raw):
        return {}
    return dict(all_in(parse_mail(as_mail(raw)), LeftOut(reading.common_blocks)).blocks)


def _each(step: Callable[[Item], Result], items: Sequence[Item | InputError]) -> list[Result | InputError]:
    """Mail is hostile and the parsers are many. A fault in one must cost only the mail that hit it."""
    results: list[Result | InputError] = []
    for item in items:
        try:
            results.append(item if isinstance(item, InputError) else step(item))
        except InputError as error:
            results.append(error)
        except Exception as error:
            results.append(InputError(f"the mail could not be read: {error!r}"))
    return results
