import json

import pytest

from made_up import copy, note
from mailflock.features.models.files import DEFAULT_MODEL
from mailflock.learning.labelled.labels import MailFolder, read_labels


@pytest.fixture
def label(tmp_path):
    """Writes mails and labels.csv from rows of a raw mail, its batch, and perhaps its family and kind."""

    def write(rows):
        lines = ["mail,batch,family,kind"]
        (tmp_path / "mail").mkdir(exist_ok=True)
        for number, (raw, *cells) in enumerate(rows):
            (tmp_path / f"mail/{number}.eml").write_bytes(raw)
            lines.append(",".join([f"{number}.eml", *cells]))
        (tmp_path / "labels.csv").write_text("\n".join(lines))
        return read_labels(tmp_path / "labels.csv", MailFolder(tmp_path / "mail"))

    return write


@pytest.fixture
def easy(label):
    """Three batches of six, and six personal mails."""
    return label(
        (copy(n % 4, n), f"t{n % 4}", "", "spam") if n % 4 else (note(n), f"n{n}", "", "ham")
        for n in range(24)
    )


@pytest.fixture
def by_subject(tmp_path):
    """A model whose scores can be worked out by eye: 4 × the subjects' edit similarity - 2."""
    fields = {
        "features": [["subject.edit_similarity", 4]],
        "trees": [],
        "constant": -2,
        "linkage": {"cap": None, "alpha": 0},
    }
    (tmp_path / "model.json").write_text(json.dumps(json.loads(DEFAULT_MODEL.read_text()) | fields))
    return tmp_path / "model.json"
