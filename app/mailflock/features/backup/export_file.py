"""The file that `export` writes: JSON Lines between a header with the version and an end with a checksum.

The stores keep some records as arrays. Here every field has its name, and bytes are hexadecimal, as in ids.
"""

import hashlib
from collections.abc import Iterable, Iterator
from functools import cache
from types import NoneType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import msgspec

from mailflock.errors import InputError
from mailflock.reading.mailboxes.mbox import BYTE_ORDER_MARK
from mailflock.store.interface import FORMAT_VERSION, checked_format

FORMAT = "mailflock-export"

Value = TypeVar("Value")


class _Header(msgspec.Struct):
    format: str
    version: int


class _End(msgspec.Struct):
    sha256: str
    """The digest of the lines between the header and this, without their line ends."""


class Line(msgspec.Struct, forbid_unknown_fields=True):
    kind: str
    stream: str
    key: str
    value: Any


def written(lines: Iterable[Line]) -> Iterator[bytes]:
    checksum = hashlib.sha256()
    yield msgspec.json.encode(_Header(FORMAT, FORMAT_VERSION)) + b"\n"
    for text in map(msgspec.json.encode, lines):
        checksum.update(text)
        yield text + b"\n"
    yield msgspec.json.encode(_End(checksum.hexdigest())) + b"\n"


def version_in(first_line: bytes) -> int | None:
    header = _parsed(first_line.removeprefix(BYTE_ORDER_MARK), _Header)
    return header.version if header and header.format == FORMAT else None


def checked(file: Iterable[bytes]) -> tuple[int, list[bytes]]:
    """Returns the version and the lines between the header and the end, if those are whole."""
    texts = filter(None, map(bytes.strip, file))
    if (version := version_in(next(texts, b""))) is None:
        raise InputError("it was not written by `mailflock export`")
    checked_format(version, "it")
    body, checksum = list(texts), hashlib.sha256()
    if not body or not (end := _parsed(body.pop(), _End)):
        raise InputError("it is cut short: its last line is not the checksum")
    for text in body:
        checksum.update(text)
    if checksum.hexdigest() != end.sha256:
        raise InputError("it was changed or damaged: its checksum does not match")
    return version, body


def readable(value: Any) -> Any:
    kind: Any = type(value)
    if names := _fields_of(kind):
        return {name: readable(getattr(value, name)) for name in names}
    if isinstance(value, tuple):
        return list(map(readable, value))
    return value.hex() if isinstance(value, bytes) else value


def restored(value: Any, kind: Any) -> Any:
    """Returns the value that `readable` was given, or raises `ValueError` or `TypeError`."""
    if value is not None and NoneType in get_args(kind):
        kind = get_args(kind)[0]
    if fields := _fields_of(kind):
        if unknown := msgspec.convert(value, dict).keys() - fields.keys():
            raise ValueError(f"this mailflock does not know the field {min(unknown)!r}")
        return kind(**{name: restored(each, fields[name]) for name, each in value.items()})
    if get_origin(kind) is tuple and get_args(kind)[-1] is Ellipsis:
        return tuple(restored(each, get_args(kind)[0]) for each in msgspec.convert(value, list))
    return bytes.fromhex(value) if kind is bytes else msgspec.convert(value, kind, str_keys=True)


@cache
def _fields_of(kind: Any) -> dict[str, Any]:
    is_record = hasattr(kind, "__struct_fields__") or hasattr(kind, "_fields")
    return get_type_hints(kind) if is_record else {}


def _parsed(text: bytes, kind: type[Value]) -> Value | None:
    try:
        return msgspec.json.decode(text, type=kind)
    except (ValueError, RecursionError):
        return None
