"""Finds the mails in files, folders, mboxes, Maildirs and zips."""

# Building a Path costs more than reading a mail.
# ruff: noqa: PTH100, PTH112, PTH120

import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from io import BufferedIOBase, BufferedReader, FileIO
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, cast

from mailflock.errors import InputError, LeftOutError
from mailflock.reading.limits import too_large
from mailflock.reading.mail import ZIP
from mailflock.reading.mailboxes.compression import COMPRESSED_STARTS, DAMAGE, SUFFIXES, decompressed
from mailflock.reading.mailboxes.mbox import is_mbox, split_mbox
from mailflock.reading.mailboxes.saved import refuse_containers

_MAILDIR_FOLDERS = ("cur", "new")
_BLOCK_BYTES = 1024 * 1024
# Most mails then take one read.
_BUFFER_BYTES = 64 * 1024
_READ_ERRORS = (OSError, EOFError, ValueError, NotImplementedError, zipfile.BadZipFile, *DAMAGE)
# What macOS adds to a zip, and the index page of a Google Takeout.
_HIDDEN_MEMBER = re.compile(r"(?:^|/)(?:__MACOSX/|\.[^/]*+$|archive_browser\.html$)")


class FoundMail(NamedTuple):
    name: str
    """This is the file's path, with #N after it for the Nth mail of an mbox."""
    content: bytes | InputError


def mail_files(paths: Iterable[str]) -> Iterator[str]:
    """Yields the paths in their order, with each folder replaced by its files in natural name order."""
    for path in paths:
        yield from _files_under(path, set()) if os.path.isdir(path) else [path]


def read_mails(
    path: str, max_bytes: int, advance: Callable[[int], object] | None = None
) -> Iterator[FoundMail]:
    """Yields a file's mails, or errors in their places. `advance` is told how many more bytes are done."""
    try:
        with BufferedReader(FileIO(path), _BUFFER_BYTES) as file:
            done = 0
            mails_in = _mails_in_zip if file.peek(4).startswith(ZIP) else _mails_in
            for found in mails_in(file, path, max_bytes):
                if advance and file.seekable() and file.tell() > done:
                    advance(file.tell() - done)
                    done = file.tell()
                yield found
    except _READ_ERRORS as error:
        yield FoundMail(path, _unreadable(error))


def first_mails(path: str, max_bytes: int) -> list[bytes | InputError]:
    """Returns up to two of a file's mails, which tells whether it has just one."""
    contents = (found.content for found in read_mails(path, max_bytes))
    kept = list(islice((each for each in contents if not isinstance(each, LeftOutError)), 2))
    return kept or [InputError("the file holds no mail, or only deleted mail")]


def _mails_in_zip(file: "BufferedReader[FileIO]", path: str, max_bytes: int) -> Iterator[FoundMail]:
    if not file.seekable():
        raise ValueError("a zip cannot be read from a pipe")
    if not zipfile.is_zipfile(file):
        raise ValueError("the zip is cut short or damaged")
    with zipfile.ZipFile(file) as archive:
        for member in sorted(archive.infolist(), key=lambda each: _in_natural_order(each.filename)):
            if member.is_dir() or _HIDDEN_MEMBER.search(member.filename):
                continue
            name = f"{path}/{member.filename}"
            try:
                if member.flag_bits & 1:
                    raise ValueError("it is encrypted; unpack the zip first")
                with archive.open(member) as unpacked:
                    yield from _mails_in(cast("BufferedReader[FileIO]", unpacked), name, max_bytes)
            except _READ_ERRORS as error:
                yield FoundMail(name, _unreadable(error))


def _unreadable(error: Exception) -> InputError:
    return InputError(f"cannot read the file: {getattr(error, 'strerror', None) or error}")


def _mails_in(packed: "BufferedReader[FileIO]", path: str, max_bytes: int) -> Iterator[FoundMail]:
    file = decompressed(packed) if packed.peek(100).startswith(COMPRESSED_STARTS) else packed
    head, name = file.peek(100), path.lower()
    name = name.rpartition(".")[0] if name.endswith(SUFFIXES) else name
    try:
        refuse_containers(head)  # Before their size would.
    except InputError as error:
        yield FoundMail(path, error)
        return
    # A file that is one mail by its name or place may still quote a "From " line, as patches do.
    if not is_mbox(head) or name.endswith(".eml") or (not name.endswith(".mbox") and _is_in_maildir(path)):
        yield FoundMail(path, _whole(file, max_bytes))
        return
    mails = _up_to_any_damage(split_mbox(file, max_bytes))
    first = list(islice(mails, 2))
    if len(first) == 1 and not name.endswith("mbox"):
        yield FoundMail(path, first[0])
        return
    for number, content in enumerate(chain(first, mails), 1):
        yield FoundMail(f"{path}#{number}", content)


def _is_in_maildir(path: str) -> bool:
    above, name = os.path.split(os.path.dirname(os.path.abspath(path)))
    return name in _MAILDIR_FOLDERS and all(Path(above, each).is_dir() for each in _MAILDIR_FOLDERS)


def _up_to_any_damage(mails: Iterator[bytes | InputError]) -> Iterator[bytes | InputError]:
    try:
        yield from mails
    except _READ_ERRORS as error:
        yield _unreadable(error)


def _whole(file: BufferedIOBase, max_bytes: int) -> bytes | InputError:
    content = bytearray()
    while block := file.read(_BLOCK_BYTES):
        content += block
        if len(content) > max_bytes:
            return too_large(max_bytes)
    return bytes(content)


def _files_under(folder: str, seen: set[tuple[int, int]]) -> Iterator[str]:
    try:
        # Links may form a loop, or lead to a folder twice, which would make a batch of each of its mails.
        status = Path(folder).stat()
        if (status.st_dev, status.st_ino) in seen:
            return
        seen.add((status.st_dev, status.st_ino))
        entries = _listing(folder)
        if all(any(entry.name == name and entry.is_dir() for entry in entries) for name in _MAILDIR_FOLDERS):
            # A Maildir's other files are its server's own; its folders' names may start with a dot.
            mails = [mail for e in entries if e.name in _MAILDIR_FOLDERS for mail in _listing(e.path)]
            folders = [each for each in entries if each.is_dir() and each.name not in ("cur", "new", "tmp")]
            entries = _visible(sorted(mails, key=_natural)) + folders
        else:
            entries = _visible(entries)
    except OSError:
        yield folder  # Reading it will fail too, and be reported in its place.
        return
    for entry in entries:
        try:
            is_folder, is_file = entry.is_dir(), entry.is_file()
        except OSError:  # Such as a link to itself. Reading it will say so.
            is_folder, is_file = False, True
        if is_folder:
            yield from _files_under(entry.path, seen)
        elif is_file:
            yield entry.path


def _listing(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return sorted(entries, key=_natural)


def _visible(entries: list[os.DirEntry[str]]) -> list[os.DirEntry[str]]:
    return [entry for entry in entries if not entry.name.startswith(".")]


def _natural(entry: os.DirEntry[str]) -> tuple[list[int | str], str]:
    return _in_natural_order(entry.name)


def _in_natural_order(name: str) -> tuple[list[int | str], str]:
    pieces = re.split(r"([0-9]{1,100})", name.casefold())
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)], name
