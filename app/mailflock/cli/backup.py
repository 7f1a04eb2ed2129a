"""`mailflock export` and `mailflock import`."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from mailflock.cli.terminal import Config, say
from mailflock.display import counted
from mailflock.errors import InputError
from mailflock.settings import Settings, load_settings

if TYPE_CHECKING:
    from mailflock.store.interface import Store

_STANDARD = Path("-")
StoreUrl = Annotated[str | None, typer.Option(metavar="URL", help="Instead of the store in the settings.")]


def export(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Where to write; - for standard output.")],
    store: StoreUrl = None,
    config: Config = None,
) -> None:
    """Write the verdicts, corrections and all else that outlasts the window to a file."""
    from mailflock.operations import backup
    from mailflock.operations.export_file import written

    settings = load_settings(config, store=store)
    with _opened(settings, may_create=False) as source, _replacing(file) as out:
        for name in sorted(source.streams_with_mail() - set(settings.streams)):
            say(f"mailflock: the stream {name!r} is not in `streams`, and is left out")
        streams = backup.streams_of(source, settings).values()
        lines = [line for each in streams for line in backup.lines_of(each)]
        out.writelines(written(lines))
    say(f"Exported {counted(len(lines), 'record', 'records')}.")


def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `export` wrote; - for standard input.")],
    store: StoreUrl = None,
    config: Config = None,
) -> None:
    """Add an export to the store. What the store has already stays as it is."""
    from mailflock.operations import backup
    from mailflock.window.records.audit import Author, local_user

    settings = load_settings(config, store=store)
    try:
        with nullcontext(sys.stdin.buffer) if file == _STANDARD else file.open("rb") as source:
            records = backup.records_in(source, settings.streams)
    except (InputError, OSError) as error:
        raise InputError(f"nothing was imported from {file}: {getattr(error, 'strerror', error)}") from error
    with _opened(settings, may_create=True) as target:
        streams = backup.streams_of(target, settings)
        author = Author(local_user(), "restored by an import", settings.record_age)
        added = sum(backup.add(streams[each.stream], each, author) for each in records)
        for name in settings.streams:
            backup.conclude(streams[name])
    say(f"Imported {counted(added, 'record', 'records')}; the store had {len(records) - added:,} already.")


def _opened(settings: Settings, *, may_create: bool) -> closing["Store"]:
    from mailflock.store.urls import is_in_memory, open_store

    if is_in_memory(settings.store):
        raise InputError("a store in memory belongs to one process; name an SQLite file or a Redis")
    if not may_create and settings.store.startswith("sqlite:///"):
        path = Path(settings.store.removeprefix("sqlite:///")).expanduser()
        if not path.exists() or not path.stat().st_size:
            raise InputError(f"there is no store at {path.absolute()}; name it with --store or --config")
    return closing(open_store(settings.store, settings.store_timeout))


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """Opens a file that only its owner can read, and that replaces `path` only once it is complete."""
    if path == _STANDARD:
        yield sys.stdout.buffer
        return
    try:
        if path.exists() and not _may_replace(path):
            raise InputError(f"{path} exists and is not an export, so it is left alone")
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.resolve().parent) as folder:
            (partial := Path(folder, "export")).touch(0o600)
            with partial.open("wb") as file:
                yield file
            partial.replace(path.resolve())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _may_replace(path: Path) -> bool:
    from mailflock.operations.export_file import version_in

    if not path.is_file():
        return False
    with path.open("rb") as file:
        first_line = file.readline(1000)
    return not first_line or version_in(first_line) is not None
