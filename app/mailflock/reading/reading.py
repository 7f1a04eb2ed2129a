"""Reads a mail once, into a `Reading` that has all that any later step needs.

1. `read` does the cheap work: it parses the MIME and the HTML, hashes the files and decodes small pictures.
2. `Reading.open_files` does the costly work, if any remains.
3. `Reading.sketch` makes a fingerprint of what those two found, as often as there are blocks to leave out.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from itertools import filterfalse
from operator import attrgetter, methodcaller
from threading import Lock
from typing import NamedTuple, ParamSpec, TypeVar

from mailflock.errors import InputError
from mailflock.reading.attachments.files import NO_FILES, Files, files_in, with_all_opened
from mailflock.reading.blocks import Block, LeftOut
from mailflock.reading.bounces import returned_in
from mailflock.reading.fingerprint import Fingerprint
from mailflock.reading.forwards import forwarded_files, forwarded_in
from mailflock.reading.identity import body_digest, body_start
from mailflock.reading.limits import MAX_HEAD_BYTES, MAX_OPENING_CHARS, too_large
from mailflock.reading.link_hosts import hosts_in
from mailflock.reading.links import link_domain, split_links
from mailflock.reading.mailboxes.saved import as_mail
from mailflock.reading.marks import marks_of
from mailflock.reading.mime.parse import parse_mail
from mailflock.reading.text.body import body_of, without_armour
from mailflock.reading.text.leaving_out import BlockFilter, remainder_of
from mailflock.reading.text.stand_ins import LETTER, remainder_with_files
from mailflock.reading.views.tokens import fingerprint_of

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


def _blaming_the_mail(step: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Turns any error of `step` into an `InputError`, so that a parser's fault costs only one mail."""

    @wraps(step)
    def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return step(*args, **kwargs)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"the mail could not be read: {error!r}") from error

    return guarded


class Reading:
    """Holds all that is known of a mail from its bytes. Several threads may use it at once."""

    def __init__(self, raw: bytes) -> None:
        self._mail = mail = parse_mail(as_mail(raw))
        self._body, armoured = without_armour(body_of(mail))
        attachments = (*mail.attachments, *armoured, *self._body.drawn)
        self._files = files_in(attachments) if attachments else NO_FILES
        self._sketches: list[tuple[bool, BlockFilter, Sketch]] = []
        self._opening_files = Lock()
        self.head = mail.head()
        self.returned = returned_in(mail)
        self._note_findings()
        self.raw_head = raw[: min(body := body_start(raw), MAX_HEAD_BYTES)]
        self.body_digest = body_digest(raw, body)

    def _note_findings(self) -> None:
        """Finds the hashes, marks and link domains, in the files too as far as those have been opened."""
        mail, page, said = self._mail, self._body.page, self._files.content
        self.files: tuple[bytes, ...] = tuple(
            map(attrgetter("sha256"), self._files.without_codes[:_HASHED_FILES])
        )
        """These are the SHA-256 of the first attachments, but not of a picture that was read as a QR code."""
        self.marks = marks_of(mail, self._body, self._files, self.returned)
        hosts = hosts_in(page.links, (page.whole_text, *page.left_out, *mail.plain, *mail.rest)) + said.hosts
        marked = {"", *map(methodcaller("removeprefix", "link:"), self.marks.values)}
        self.other_link_domains = tuple(
            filterfalse(marked.__contains__, dict.fromkeys(map(link_domain, hosts)))
        )
        """These are the domains that it links to besides those among its marks."""
        self.has_unopened_files = bool(self._files.unopened)
        """It says whether `open_files` has costly work to do."""

    @property
    def is_automatic(self) -> bool:
        """Says whether a program has answered for its user, as with a note that they are away."""
        return self._mail.headers.get("auto-submitted", "no").lower() != "no" or bool(self.returned)

    @property
    @_blaming_the_mail
    def has_own_text(self) -> bool:
        """Says whether the body has letters besides its quotes, its signature and a gateway's warning."""
        remainder = remainder_of(self._mail, self._body, (), BlockFilter(_ONLY_WARNINGS))
        return LETTER.search(remainder.content.text) is not None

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
        files = self._files
        is_whole = not files.unopened
        for was_whole, earlier_filter, sketch in self._sketches:
            if was_whole == is_whole and earlier_filter.agrees_with(left_out):
                return sketch
        sketch = self._sketch_of(block_filter := BlockFilter(left_out), files)
        self._sketches.append((is_whole, block_filter, sketch))
        return sketch

    @_blaming_the_mail
    def forwarded(self) -> tuple[list[bytes], bytes | None]:
        """Returns the attached mails, and the one that is forwarded inline if there is one."""
        return forwarded_in(self._mail, self._body.page)

    @_blaming_the_mail
    def _sketch_of(self, block_filter: BlockFilter, files: Files) -> Sketch:
        content, blocks, common = remainder_with_files(self._mail, self._body, files, block_filter)
        text = "" if content.is_sealed else content.text if self._mail.html else "\n".join(content.lines)
        return Sketch(
            fingerprint=fingerprint_of(self._mail, content, split_links(content.links), files),
            own_blocks=b"".join(filterfalse(common.__contains__, dict(blocks))),
            common_blocks=common,
            opening=text[:MAX_OPENING_CHARS],
            blocks=tuple(blocks),
        )


@_blaming_the_mail
def read(raw: bytes, max_bytes: int) -> Reading:
    """Reads the cheap parts of a mail. Raises `InputError`, which past `max_bytes` is a `TooLargeError`."""
    if len(raw) > max_bytes:
        raise too_large(max_bytes)
    return Reading(raw)
