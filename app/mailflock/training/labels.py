"""Label files: a table with a row for each mail, in order of arrival."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mailflock.errors import InputError
from mailflock.mail.files import mail_files

_REQUIRED = ("mail", "batch")
_DELIMITERS = "\t,;"
# Room for a title above the header.
_MAX_HEADER_ROW = 20


@dataclass(frozen=True, slots=True)
class Label:
    path: str
    batch: str
    family: str
    """Mails of one family but different batches are doubtful, and not trained on."""
    row: str
    """Where the label stands, for messages."""


class MailFolder:
    """Finds a mail by its name, or the end of its path, anywhere under some folders."""

    def __init__(self, *folders: Path) -> None:
        for folder in folders:
            if not folder.is_dir():
                raise InputError(f"{folder} is not a folder")
        self._folder = " or ".join(map(str, folders))
        self._paths: dict[str, list[str]] = defaultdict(list)
        for path in dict.fromkeys(mail_files(str(folder.absolute()) for folder in folders)):
            self._paths[path.rpartition("/")[2]].append(path)

    def find(self, name: str, row: str) -> str:
        ending = "/" + name.replace("\\", "/").removeprefix("./").lstrip("/")
        found = [path for path in self._paths.get(ending.rpartition("/")[2], ()) if path.endswith(ending)]
        if not found:
            raise InputError(f"{row}: there is no mail {name!r} under {self._folder}")
        if len(found) > 1:
            raise InputError(f"{row}: {name!r} may be {found[0]} or {found[1]}; give more of its path")
        return found[0]


def read_labels(path: Path, mails: MailFolder) -> list[Label]:
    labels: dict[str, Label] = {}
    families: dict[str, str] = {}
    for number, cells in _rows(path):
        row = f"{path}, row {number}"
        for column in _REQUIRED:
            if not cells.get(column):
                raise InputError(f"{row}: the column {column!r} is empty")
        found = mails.find(cells["mail"], row)
        if found in labels:
            raise InputError(f"{row}: {cells['mail']!r} is already labelled in {labels[found].row}")
        batch = cells["batch"]
        family = families.setdefault(batch, cells.get("family") or f"batch {batch}")
        labels[found] = Label(found, batch, family, row)
    if not labels:
        raise InputError(f"{path} has no rows below its header")
    return list(labels.values())


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        for delimiter in _DELIMITERS:
            rows = enumerate(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), 1)
            for number, cells in rows:
                header = [cell.strip().lower() for cell in cells]
                if set(_REQUIRED) <= set(header):
                    filled = ((at, [cell.strip() for cell in row]) for at, row in rows)
                    yield from ((at, dict(zip(header, row, strict=False))) for at, row in filled if any(row))
                    return
                if number == _MAX_HEADER_ROW:
                    break
    except OSError as error:
        raise InputError(f"cannot read the labels {path}: {error.strerror}") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not a CSV or TSV file in UTF-8: {error}") from error
    raise InputError(f"{path} has no header row with the columns 'mail' and 'batch'")
