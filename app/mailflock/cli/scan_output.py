"""The three formats of `mailflock scan`."""

import csv
import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, TextIO

from mailflock.display import counted, inert, inert_cell
from mailflock.scanning import ScannedMail

_COLUMNS = [each.name for each in fields(ScannedMail)]


def write_tsv(mails: Iterable[ScannedMail], out: TextIO) -> None:
    writer = csv.writer(out, delimiter="\t", lineterminator="\n")
    for number, mail in enumerate(mails):
        if number == 0:  # Not sooner, so that a bad model leaves the output empty.
            writer.writerow(_COLUMNS)
        writer.writerow([inert_cell(value) if isinstance(value, str) else value for value in _row(mail)])


def write_jsonl(mails: Iterable[ScannedMail], out: TextIO) -> None:
    for mail in mails:
        print(json.dumps(dict(zip(_COLUMNS, _row(mail), strict=True))), file=out)


def _row(mail: ScannedMail) -> list[Any]:
    values = (getattr(mail, column) for column in _COLUMNS)
    return [value.isoformat() if isinstance(value, datetime) else value for value in values]


@dataclass(slots=True)
class Summary:
    size: int = 0
    senders: set[str] = field(default_factory=set)
    subjects: Counter[str] = field(default_factory=Counter)
    span: list[datetime] = field(default_factory=list)

    def add(self, mail: ScannedMail) -> None:
        self.size += 1
        if mail.sender:
            self.senders.add(mail.sender)
        self.subjects[mail.subject] += 1
        if mail.time:
            self.span = [min([mail.time, *self.span]), max([mail.time, *self.span])]


def summarise(mails: Iterable[ScannedMail]) -> list[tuple[str, Summary]]:
    """Returns the batches that have several mails, the largest first."""
    batches: dict[str, Summary] = defaultdict(Summary)
    for mail in mails:
        if mail.batch:
            batches[mail.batch].add(mail)
    return sorted((each for each in batches.items() if each[1].size > 1), key=lambda each: -each[1].size)


def print_table(batches: list[tuple[str, Summary]], top: int) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    if not batches:
        return
    console = Console(highlight=False)
    console.width = console.width if console.is_terminal else max(console.width, 120)
    wide = console.width >= 100
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, expand=True)
    for heading in ("Batch", "Mails", "Senders", "First (UTC)" if wide else "First", "Last"):
        table.add_column(
            heading, justify="right" if heading in ("Mails", "Senders") else "left", no_wrap=True
        )
    table.add_column("Most common subject", no_wrap=True, ratio=1)
    for name, batch in batches[:top]:
        span = [f"{time:%Y-%m-%d %H:%M}" if wide else f"{time:%Y-%m-%d}" for time in batch.span] or ["", ""]
        subject = Text(inert(batch.subjects.most_common(1)[0][0]) or "(none)")
        table.add_row(name, f"{batch.size:,}", f"{len(batch.senders):,}", *span, subject)
    console.print(table)
    if len(batches) > top:
        more = counted(len(batches) - top, "smaller batch is", "smaller batches are")
        console.print(f"\n{more} not shown; see --top, or --format tsv for each mail.")
