"""Reads a mail once, into a `Reading` that has all that any later step needs.

1. `read` does the cheap work. It parses the MIME and the HTML, hashes the files and decodes small pictures.
   Then one call of the kernel makes the blocks, the fingerprint and the marks.
2. `Reading.open_files` does the costly work, if any remains.
3. `Reading.sketch` makes the fingerprint again, if other blocks are to be left out.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import wraps
from itertools import filterfalse
from operator import attrgetter, methodcaller
from threading import Lock
from typing import NamedTuple, ParamSpec, TypeVar

from mailflock.errors import InputError
from mailflock.kernel import native
from mailflock.reading import marks, views  # noqa: F401 The kernel calls these, and the two below.
from mailflock.reading.attachments.files import NO_FILES, files_in, with_all_opened
from mailflock.reading.blocks import Block, LeftOut
from mailflock.reading.bounces import returned_in
from mailflock.reading.fingerprint import Fingerprint, Marks
from mailflock.reading.forwards import forwarded_files, forwarded_in
from mailflock.reading.identity import body_digest, body_start
from mailflock.reading.limits import MAX_HEAD_BYTES, too_large
from mailflock.reading.link_hosts import hosts_in
from mailflock.reading.links import link_domain
from mailflock.reading.mailboxes.saved import as_mail
from mailflock.reading.mime.parse import parse_mail
from mailflock.reading.text import leaving_out, stand_ins  # noqa: F401
from mailflock.reading.text.body import body_of, without_armour

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_HASHED_FILES = 4
# Fewer bytes of attachments than this are not worth the search for a forward that would need them.
_KEPT_FILE_BYTES = 256 * 1024
_ONLY_WARNINGS = LeftOut()


class Sketch(NamedTuple):
    """Holds a mail as it reads with some of its blocks left out."""

    fingerprint: Fingerprint
    own_blocks: bytes
    """These are the keys of the blocks that are not common, one after another."""
    common_blocks: frozenset[bytes]
    """These are the keys of the blocks that were left out as common."""
    opening: str
    """This is the start of the mail's own text, for an excerpt."""
    blocks: Sequence[Block]
    """Every block is here, whether or not it was left out."""


def _blamed(error: Exception) -> InputError:
    """Turns any error into an `InputError`, so that a parser's fault costs only one mail."""
    if isinstance(error, InputError):
        return error
    blame = InputError(f"the mail could not be read: {error!r}")
    blame.__cause__ = error
    return blame


def _blaming_the_mail(step: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @wraps(step)
    def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return step(*args, **kwargs)
        except InputError:
            raise
        except Exception as error:
            raise _blamed(error) from error

    return guarded


class Reading:
    """Holds all that is known of a mail from its bytes. Several threads may use it at once."""

    def __init__(self, raw: bytes, left_out: LeftOut) -> None:
        """Reads nothing yet. `read_together` takes it through the four steps below."""
        self._raw, self._guess = raw, left_out
        self._sketches: list[tuple[bool, LeftOut, Sketch]] = []
        self._opening_files = Lock()

    def _parse(self) -> None:
        raw, self._raw = self._raw, b""
        self._mail = mail = parse_mail(as_mail(raw))
        self.head = mail.head()
        self.returned = returned_in(mail)
        self.raw_head = raw[: min(body := body_start(raw), MAX_HEAD_BYTES)]
        self.body_digest = body_digest(raw, body)

    def _render(self) -> None:
        self._body, armoured = without_armour(body_of(self._mail))
        self._attachments = (*self._mail.attachments, *armoured, *self._body.drawn)

    def _hash_files(self) -> None:
        self._files = files_in(self._attachments) if self._attachments else NO_FILES
        self._attachments = ()

    def _note_findings(self) -> None:
        """Finds the hashes, marks and link domains, in the files too as far as those have been opened."""
        mail, page, said = self._mail, self._body.page, self._files.content
        self.files: tuple[bytes, ...] = tuple(
            map(attrgetter("sha256"), self._files.without_codes[:_HASHED_FILES])
        )
        """These are the SHA-256 of the first attachments, but not of a picture that was read as a QR code."""
        _, self.marks = self._read(self._guess)
        hosts = hosts_in(page.links, (page.whole_text, *page.left_out, *mail.plain, *mail.rest)) + said.hosts
        marked = {"", *map(methodcaller("removeprefix", "link:"), self.marks.values)}
        self.other_link_domains = tuple(
            filterfalse(marked.__contains__, dict.fromkeys(map(link_domain, hosts)))
        )
        """These are the domains that it links to besides those among its marks."""
        self.has_unopened_files = bool(self._files.unopened)
        """It says whether `open_files` has costly work to do."""

    @property
    def time(self) -> float | None:
        """Returns the time that the mail's headers give."""
        return self._mail.time

    @property
    def is_automatic(self) -> bool:
        """Says whether a program has answered for its user, as with a note that they are away."""
        return self._mail.headers.get("auto-submitted", "no").lower() != "no" or bool(self.returned)

    @property
    @_blaming_the_mail
    def has_own_text(self) -> bool:
        """Says whether the body has letters besides its quotes, its signature and a gateway's warning."""
        return native.has_letters(
            native.remainder_of(self._mail, self._body, (), _ONLY_WARNINGS).content.text
        )

    @_blaming_the_mail
    def open_files(self) -> None:
        """Reads the attached files, and lets go of their bytes unless `forwarded` needs them.

        Until it returns, `sketch` does not wait, and counts the unopened files as plain ones.
        """
        with self._opening_files:
            if self._files.unopened:
                self._files = with_all_opened(self._files)
                self._note_findings()
            if sum([len(each.content) for each in self._mail.attachments]) > _KEPT_FILE_BYTES:
                self._mail = replace(self._mail, attachments=forwarded_files(self._mail, self._body.page))

    def sketch(self, left_out: LeftOut = _ONLY_WARNINGS) -> Sketch:
        """Returns the mail as it reads without some blocks. It parses and opens nothing."""
        is_whole = not self._files.unopened
        for was_whole, earlier, sketch in self._sketches:
            if was_whole == is_whole and (earlier is left_out or _is_the_same(sketch, earlier, left_out)):
                return sketch
        return _blaming_the_mail(self._read)(left_out)[0]

    @_blaming_the_mail
    def forwarded(self) -> tuple[list[bytes], bytes | None]:
        """Returns the attached mails, and the one that is forwarded inline if there is one."""
        return forwarded_in(self._mail, self._body.page)

    def _read(self, left_out: LeftOut) -> tuple[Sketch, Marks]:
        sketch, found = native.read(self._mail, self._body, files := self._files, self.returned, left_out)
        self._sketches.append((not files.unopened, left_out, sketch))
        return sketch, found


def _is_the_same(sketch: Sketch, earlier: LeftOut, now: LeftOut) -> bool:
    """Says whether two ways to leave blocks out differ only in blocks that the mail does not have."""
    return earlier[1:] == now[1:] and now.common.intersection(dict(sketch.blocks)) == sketch.common_blocks


_STEPS = (Reading._parse, Reading._render, Reading._hash_files, Reading._note_findings)


def read_together(mails: Iterable[bytes], max_bytes: int, guess: LeftOut) -> list[Reading | InputError]:
    """Reads the cheap parts of some mails. One past `max_bytes` gets a `TooLargeError`.

    All take one step before any takes the next, so that its code is still in the processor's caches.
    """
    readings: list[Reading | InputError] = [
        Reading(raw, guess) if len(raw) <= max_bytes else too_large(max_bytes) for raw in mails
    ]
    for step in _STEPS:
        for at, each in enumerate(readings):
            try:
                if isinstance(each, Reading):
                    step(each)
            except Exception as error:
                readings[at] = _blamed(error)
    return readings


def read(raw: bytes, max_bytes: int, guess: LeftOut = _ONLY_WARNINGS) -> Reading:
    """Reads the cheap parts of a mail. Raises `InputError`, which past `max_bytes` is a `TooLargeError`."""
    if isinstance(reading := read_together([raw], max_bytes, guess)[0], InputError):
        raise reading
    return reading
