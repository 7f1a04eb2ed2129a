"""`mailflock export`, `import` and `upgrade`."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from mailflock.cli.terminal import Config, say
from mailflock.display import counted
from mailflock.errors import InputError
from mailflock.files import replacing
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
    from mailflock.features.backup.export_file import written
    from mailflock.features.backup.exporting import lines_of
    from mailflock.features.backup.upgrade import open_streams, other_streams_with_mail

    settings = load_settings(config, store=store)
    with _opened(settings, may_create=False) as source, _replacing(file) as out:
        for name in other_streams_with_mail(source, settings):
            say(f"mailflock: the stream {name!r} is not in `streams`, and is left out")
        streams = open_streams(source, settings).values()
        lines = [line for each in streams for line in lines_of(each)]
        out.writelines(written(lines))
    say(f"Exported {counted(len(lines), 'record', 'records')}.")


def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `export` wrote; - for standard input.")],
    store: StoreUrl = None,
    config: Config = None,
) -> None:
    """Add an export to the store. What the store has already stays as it is."""
    from mailflock.features.audit.trail import Author, local_user
    from mailflock.features.backup.exporting import add_record, conclude_import, records_in
    from mailflock.features.backup.upgrade import open_streams

    settings = load_settings(config, store=store)
    try:
        with nullcontext(sys.stdin.buffer) if file == _STANDARD else file.open("rb") as source:
            records = records_in(source, settings.streams)
    except (InputError, OSError) as error:
        raise InputError(f"nothing was imported from {file}: {getattr(error, 'strerror', error)}") from error
    with _opened(settings, may_create=True) as target:
        streams = open_streams(target, settings)
        author = Author(local_user(), "restored by an import")
        added = sum(add_record(streams[each.stream], each, author) for each in records)
        for name in settings.streams:
            conclude_import(streams[name])
    say(f"Imported {counted(added, 'record', 'records')}; the store had {len(records) - added:,} already.")


def upgrade(
    force: Annotated[
        bool, typer.Option("--force", help="Go ahead even if another program may be using the store.")
    ] = False,
    store: StoreUrl = None,
    config: Config = None,
) -> None:
    """Convert a store that an earlier release wrote. If this is interrupted, run it again."""
    from mailflock.features.backup import upgrade as upgrading

    settings = load_settings(config, store=store)
    with _opened(settings, may_create=False) as opened:
        was_old = upgrading.upgrade(opened, settings, say, is_forced=force)
    say("The store is converted." if was_old else "The store needs no conversion.")


def _opened(settings: Settings, *, may_create: bool) -> closing["Store"]:
    from mailflock.store.urls import is_in_memory, open_store, sqlite_path

    if is_in_memory(settings.store):
        raise InputError("a store in memory belongs to one process; name an SQLite file or a Redis")
    if (
        not may_create
        and (path := sqlite_path(settings.store))
        and not (path.exists() and path.stat().st_size)
    ):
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
        with replacing(path) as partial, partial.open("wb") as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _may_replace(path: Path) -> bool:
    from mailflock.features.backup.export_file import version_in

    if not path.is_file():
        return False
    with path.open("rb") as file:
        first_line = file.readline(1000)
    return not first_line or version_in(first_line) is not None
