"""Reads a mail's attachments in two rounds: first what is cheap or cached, and later the rest."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from hashlib import sha256
from operator import attrgetter
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest, xxh3_128_digest

from mailflock.reading import limits
from mailflock.reading.attachments import sandbox
from mailflock.reading.attachments.cache import Cache
from mailflock.reading.attachments.pictures import Picture, picture_of
from mailflock.reading.attachments.readers import (
    EMPTY,
    FORMALITIES,
    PICTURE_STARTS,
    FileContent,
    combined,
    is_encrypted,
    kind_of,
)
from mailflock.reading.blocks import Block, picture_block
from mailflock.reading.mail import Attachment

_KEY = "application/pgp-keys"
# An entry takes under a kilobyte besides the sandbox's answer, which has a few kilobytes as a rule.
_answers = Cache[bytes](16 * 1024 * 1024, lambda answer: 1024 + len(answer))
_costly_pictures = Cache[Picture](1024, lambda _: 1)


class File(NamedTuple):
    """Holds what a fingerprint needs of an attachment. Two are equal only if their attachments are."""

    content_type: str
    filename: str
    charset: str
    size: int
    sha256: bytes
    token: int
    """This is its hash in the "attachments" view. Like `digest`, it ignores white space at the end."""
    digest: bytes
    block: Block | None
    """A file that is declared as a picture is a block, as it may be a logo."""
    is_picture: bool
    is_formality: bool
    """It is blank, or is a signature, key or business card that a mail program attaches to anything."""
    ciphertext: bytes
    """Only an encrypted file keeps its bytes here."""


class Files(NamedTuple):
    """Holds what is known so far of a mail's attachments."""

    all: tuple[File, ...]
    pictures: Mapping[File, Picture]
    """This has each picture that can be the largest, whichever blocks are left out.

    An office file that shows little but a picture is here too, with that picture.
    """
    without_codes: tuple[File, ...]
    """A picture that shows nothing but a QR code counts as its link, and is missing here. So is a PGP key."""
    content: FileContent = EMPTY
    unopened: Mapping[File, Attachment] = {}
    """While costly work remains, this has every attachment for the second round."""
    undecoded: frozenset[File] = frozenset()
    """Of these pictures only the size is known yet."""

    def largest_picture(self, among: Sequence[File]) -> Picture:
        largest = max(filter(attrgetter("is_picture"), among), key=attrgetter("size"), default=None)
        largest = largest or next(filter(self.pictures.__contains__, among), None)
        return self.pictures[largest] if largest else Picture()


NO_FILES = Files((), {}, ())


def files_in(attachments: Sequence[Attachment]) -> Files:
    """Hashes the attachments, and reads those that are cheap to read or were read before."""
    files = tuple(map(_file_of, attachments))
    return _Round(dict(zip(files, attachments, strict=True)), is_thorough=False).read(files, {})


def with_all_opened(files: Files) -> Files:
    """Returns the files with the costly ones read too, as far as one mail's time allows."""
    decoded = {file: picture for file, picture in files.pictures.items() if file not in files.undecoded}
    return _Round(files.unopened, is_thorough=True).read(files.all, decoded)


def _file_of(attachment: Attachment) -> File:
    content_type, content, trimmed = attachment.content_type, attachment.content, attachment.content.rstrip()
    return File(
        content_type=content_type,
        filename=attachment.filename,
        charset=attachment.charset,
        size=len(content),
        sha256=sha256(content).digest(),
        token=xxh3_64_intdigest(trimmed),
        digest=xxh3_128_digest(trimmed),
        block=picture_block(attachment) if content_type.startswith("image/") else None,
        is_picture=content.startswith(PICTURE_STARTS),
        is_formality=content_type.endswith(FORMALITIES) or not trimmed,
        ciphertext=content if is_encrypted(attachment) else b"",
    )


class _Round:
    """Reads a mail's files. Unless it is thorough, it skips what is costly and notes that it did."""

    def __init__(self, attachments: Mapping[File, Attachment], *, is_thorough: bool) -> None:
        self._attachments, self._is_thorough = attachments, is_thorough
        self._pictures: dict[File, Picture] = {}
        self._undecoded: set[File] = set()
        self._has_skipped = False

    def read(self, files: tuple[File, ...], decoded: Mapping[File, Picture]) -> Files:
        self._pictures.update(decoded)
        by_size = sorted(filter(attrgetter("is_picture"), files), key=attrgetter("size"), reverse=True)
        wanted = [file for file in files if not file.is_picture and kind_of(self._attachments[file])]
        for rank, file in enumerate(by_size[: limits.MAX_OPENED_FILES]):
            picture = self._picture(file)
            if picture.may_be_code and (rank == 0 or picture.is_square):
                wanted.append(file)
        found = self._contents(wanted[: limits.MAX_OPENED_FILES]) if wanted else {}
        kept = tuple(
            [file for file in files if not (found.get(file, EMPTY).is_only_code or file.content_type == _KEY)]
        )
        for file, said in found.items():
            if said.picture:
                self._picture(file, said.picture)
        # A logo may be left out as common, and then the next picture in size counts.
        logos = list(filter(attrgetter("block"), kept))[: limits.MAX_PICTURE_BLOCKS]
        for file in filter(kept.__contains__, by_size):
            self._picture(file)
            if file not in logos:
                break
        content = msgspec.structs.replace(combined(found.values()), picture=b"") if found else EMPTY
        unopened = self._attachments if self._has_skipped or self._undecoded else {}
        return Files(files, self._pictures, kept, content, unopened, frozenset(self._undecoded))

    def _picture(self, file: File, inner: bytes = b"") -> Picture:
        """Decodes a picture unless that is done. For a costly one, the first round reads only the size."""
        if file in self._pictures:
            return self._pictures[file]
        content = inner or self._attachments[file].content
        if self._is_thorough:
            picture = _costly_pictures.get_or_make(file.sha256, partial(picture_of, content)) or Picture()
        elif cached := _costly_pictures.get(file.sha256):
            picture = cached
        else:
            cheap_pixels = limits.MAX_CHEAP_PIXELS if len(content) <= limits.MAX_CHEAP_PICTURE_BYTES else 0
            picture = picture_of(content, cheap_pixels)
            if cheap_pixels < picture.width * picture.height <= limits.MAX_PIXELS:
                self._undecoded.add(file)
        self._pictures[file] = picture
        return picture

    def _contents(self, wanted: list[File]) -> dict[File, FileContent]:
        """Returns what each file says, for those that say anything."""
        found, deadline = {}, time.monotonic() + limits.MAX_OPENING_SECONDS
        for file in dict.fromkeys(wanted):
            attachment = self._attachments[file]
            kind = kind_of(attachment)
            # The name of a signed file says what kind of file is inside.
            key = (file.sha256, kind, file.charset, file.filename if kind == "signed" else "")
            if self._is_thorough and time.monotonic() <= deadline:
                answer = _answers.get_or_make(key, partial(sandbox.open_file, attachment))
            else:
                answer = _answers.get(key)
            self._has_skipped |= answer is None and not self._is_thorough
            if answer and (content := msgspec.msgpack.decode(answer, type=FileContent)) != EMPTY:
                found[file] = content
        return found
