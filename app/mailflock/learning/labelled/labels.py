"""Labels: which mails are of one batch. They come as a table, or as a folder for each batch."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from mailflock.errors import InputError
from mailflock.learning.labelled.label_folder import sorted_mails
from mailflock.learning.labelled.label_table import table_rows
from mailflock.reading.mailboxes.files import mail_files

_KINDS = {"": "", "ham": "ham", "legitimate": "ham", "spam": "spam"}
_MAX_ROWS_NAMED = 8


@dataclass(frozen=True, slots=True)
class Label:
    path: str
    batch: str
    family: str
    """Mails of one family but different batches are doubtful, and neither trained on nor scored."""
    row: str
    """Where the label stands, for messages."""
    kind: str = ""
    """ham, spam, or empty if the labels do not say."""


class MailFolder:
    """Finds a mail by its name, or the end of its path, anywhere under some folders."""

    def __init__(self, *folders: Path) -> None:
        for folder in folders:
            if not folder.is_dir():
                raise InputError(f"{folder} is not a folder")
        self.folders = folders
        self._paths: dict[str, list[str]] = defaultdict(list)
        for path in dict.fromkeys(mail_files(str(folder.absolute()) for folder in folders)):
            self._paths[_folded(path.rpartition("/")[2])].append(path)

    def find(self, name: str, row: str) -> str:
        ending = "/" + name.replace("\\", "/").rpartition("../")[2].removeprefix("./").lstrip("/")
        namesakes = self._paths.get(_folded(ending.rpartition("/")[2]), ())
        found = [path for path in namesakes if path.endswith(ending)]
        found = found or [path for path in namesakes if _folded(path).endswith(_folded(ending))]
        if not found:
            raise InputError(f"{row}: there is no mail {name!r} under {' or '.join(map(str, self.folders))}")
        if len(found) > 1:
            raise InputError(f"{row}: {name!r} may be {found[0]} or {found[1]}; give more of its path")
        return found[0]


def read_labels(path: Path, mails: MailFolder) -> list[Label]:
    """Returns the labels in order of arrival. A folder holds its own mails, and needs none from `mails`."""
    if path.is_dir():
        return [Label(mail, batch, batch, str(path)) for mail, batch in sorted_mails(path)]
    rows = table_rows(path)
    if not mails.folders:
        raise InputError(f"{path} names mail files: say where they are with --mails DIR")
    labels: dict[str, Label] = {}
    problems: dict[int, InputError] = {}
    for number, cells in rows:
        try:
            label = _label(cells, f"{path}, row {number}", mails)
            if (earlier := labels.setdefault(label.path, label)) is not label:
                raise InputError(f"{label.row}: {cells['mail']!r} is already labelled in {earlier.row}")
        except InputError as error:
            problems[number] = error
    if problems:
        raise InputError(_first_and_the_rest(problems))
    # One row is enough to give a batch its family. The space keeps this name apart from any in a cell.
    families = {each.batch: each.family for each in reversed(labels.values()) if each.family}
    return [
        replace(each, family=each.family or families.get(each.batch, f" {each.batch}"))
        for each in labels.values()
    ]


def _label(cells: dict[str, str], row: str, mails: MailFolder) -> Label:
    if not cells.get("mail"):
        raise InputError(f"{row}: the column 'mail' is empty")
    path = mails.find(cells["mail"], row)
    if not cells.get("batch"):
        # It may mean "alone", "as above" or "not labelled yet".
        raise InputError(f"{row}: the column 'batch' is empty; a lone mail needs a batch name of its own")
    kind = _KINDS.get(_folded(cells.get("kind", "")))
    if kind is None:
        raise InputError(f"{row}: the kind is {cells['kind']!r}, and must be ham, spam or empty")
    return Label(path, _folded(cells["batch"]), _folded(cells.get("family", "")), row, kind)


def _first_and_the_rest(problems: dict[int, InputError]) -> str:
    first, *rest = problems
    if not rest:
        return str(problems[first])
    named = ", ".join(map(str, rest[:_MAX_ROWS_NAMED]))
    more = f" and {len(rest) - _MAX_ROWS_NAMED:,} more" if len(rest) > _MAX_ROWS_NAMED else ""
    return f"{problems[first]} (also wrong: {'rows' if len(rest) > 1 else 'row'} {named}{more})"


def _folded(name: str) -> str:
    """Folds case and accents, as spreadsheets capitalise and macOS takes accents apart in file names."""
    return unicodedata.normalize("NFC", name.casefold())
