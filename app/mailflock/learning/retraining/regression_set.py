"""The regression set: the features of pairs of mails, each known to be of one batch or not. No mail.

Columns go by name, so the set outlives new features: one that it lacks reads as absent. Its anchors take
part in retraining. Its tests come from other families of mail, and are only ever judged on.
"""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from mailflock.engine.features import FEATURES
from mailflock.errors import InputError
from mailflock.learning.retraining.examples import Example

SHIPPED = Path(__file__).with_name("regression-set.npz")
# A feature takes one byte. A sketch's own error is several times this step.
_STEP = 1 / 64


@dataclass(frozen=True, slots=True)
class RegressionSet:
    """Holds the anchors and the tests, each of which is one pair of mails."""

    anchors: list[Example]
    tests: list[Example]

    @classmethod
    def load(cls, path: Path = SHIPPED) -> Self:
        try:
            with np.load(path) as file:
                names, columns, together, anchors = (
                    file[name] for name in ("names", "columns", "together", "anchors")
                )
        except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
            raise InputError(f"cannot read the regression set {path}: {error}") from error
        by_name, absent = dict(zip(names.tolist(), columns, strict=True)), np.zeros(len(together))
        rows = np.array([by_name.get(name, absent) for name in FEATURES], np.float32).T * _STEP
        examples = [Example(row[None], bool(same)) for row, same in zip(rows, together, strict=True)]
        return cls(examples[:anchors], examples[anchors:])

    def to_bytes(self) -> bytes:
        examples = self.anchors + self.tests
        rows = np.concatenate([each.features for each in examples])
        np.savez_compressed(
            file := io.BytesIO(),
            names=np.array(FEATURES),
            # Column by column compresses better.
            columns=np.ascontiguousarray((rows.T / _STEP).round().clip(0, 255), np.uint8),
            together=np.array([each.together for each in examples]),
            anchors=len(self.anchors),
        )
        return file.getvalue()
