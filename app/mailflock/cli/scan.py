"""`mailflock scan`."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mailflock.cli.terminal import Config, ModelFile, Strictness, say
from mailflock.display import counted
from mailflock.errors import InputError
from mailflock.settings import load_settings

if TYPE_CHECKING:
    from mailflock.scanning import ScannedMail

_STANDARD_INPUT = {"-": "/dev/stdin"}


class Format(StrEnum):
    TABLE = "table"
    TSV = "tsv"
    JSONL = "jsonl"


def scan(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH]...", help="Mail files, folders, mboxes (also gzipped), Maildirs or zips."
        ),
    ] = None,
    files_from: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="A file with a path on each line; - for standard input."),
    ] = None,
    output: Annotated[
        Format, typer.Option("--format", help="table has a row for each batch, the others one for each mail.")
    ] = Format.TABLE,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="How many batches the table shows.")] = 25,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write the batches as one web page.")
    ] = None,
    model: ModelFile = None,
    strictness: Strictness = None,
    config: Config = None,
) -> None:
    """Find the batches in mail files. Stores nothing."""
    from mailflock.cli import scan_output
    from mailflock.scanning import Scan

    settings = load_settings(config, model=model, strictness=strictness)
    files = _files(paths or [], files_from)
    if report:
        _check_report_file(report)
    scanning = Scan(settings, for_report=report is not None)
    tally: Counter[str | None] = Counter()
    # Rows that scroll by on the terminal show the progress themselves.
    with _progress(files, shown=output is Format.TABLE or not sys.stdout.isatty()) as advance:
        mails = _tallied(scanning.read(files, advance), tally)
        if output is Format.TABLE:
            batches = scan_output.summarise(mails)
        else:
            (scan_output.write_tsv if output is Format.TSV else scan_output.write_jsonl)(mails, sys.stdout)
    if output is Format.TABLE:
        scan_output.print_table(batches, top)
    unread = tally.pop(None, 0)
    _conclude(tally, unread, scanning.left_out)
    if report:
        from mailflock.console.report import write_report

        write_report(scanning, [*(paths or ()), *filter(None, [files_from])], report)
        say(f"The report is in {report}.")


def _check_report_file(report: Path) -> None:
    """Refuses a bad name before the scan starts. `--report *.eml` must not overwrite the first mail."""
    if report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report takes the name of the file to write, ending in .html, not {report}")
    if report.is_dir() or not os.access(report if report.exists() else report.parent, os.W_OK):
        raise InputError(f"cannot write the report {report}: its folder is missing, or it is not writable")


def _files(paths: list[str], files_from: str | None) -> list[str]:
    from mailflock.reading.mailboxes.files import mail_files

    if not paths and not files_from:
        raise InputError("name the mail to scan: files, folders, mboxes or Maildirs, or --files-from LIST")
    paths = [_STANDARD_INPUT.get(path, path) for path in paths]
    for path in paths:
        if not Path(path).exists():
            raise InputError(f"{path}: no such file or folder")
    if files_from:
        try:
            text = Path(_STANDARD_INPUT.get(files_from, files_from)).read_text("utf-8-sig", "surrogateescape")
        except OSError as error:
            raise InputError(f"cannot read the list {files_from}: {error.strerror}") from error
        if "\0" in text:
            raise InputError(f"{files_from} is not a list in UTF-8 with a path on each line")
        paths += filter(None, map(str.strip, text.split("\n")))
    files = list(mail_files(paths))
    if not files:
        raise InputError(f"there are no files in {', '.join(paths) or files_from}")
    return files


@contextmanager
def _progress(files: list[str], shown: bool) -> Iterator[Callable[[int], object] | None]:
    if not (shown and sys.stderr.isatty()):
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    total = 0
    for file in files:
        with suppress(OSError):
            total += Path(file).stat().st_size
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("Scanning", total=total or None)
        yield lambda size: progress.advance(task, size)


def _tallied(mails: Iterable["ScannedMail"], tally: Counter[str | None]) -> Iterator["ScannedMail"]:
    for mail in mails:
        tally[mail.batch] += 1
        if mail.error:
            say(f"mailflock: {mail.mail}: {mail.error}")
        yield mail


def _conclude(tally: Counter[str | None], unread: int, left_out: int) -> None:
    skipped = f" {left_out:,} left out as deleted mail or a folder's internal data." if left_out else ""
    if not tally:
        raise InputError(f"no mail could be read{skipped and ':'}{skipped}")
    sizes = [size for size in tally.values() if size > 1]
    summary = f"{counted(tally.total(), 'mail', 'mails')}: {sum(sizes):,} in"
    summary += f" {counted(len(sizes), 'batch', 'batches')}, {tally.total() - sum(sizes):,} alone."
    say(summary + (f" {unread:,} more could not be read." if unread else "") + skipped)
