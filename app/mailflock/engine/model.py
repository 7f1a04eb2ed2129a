"""The learned similarity, sim(a, b) = w·Φ(a, b), and its file format.

Φ is some named pair features, the outputs of a hidden layer over them, those of some decision trees, and a
constant 1. Training makes trees alone. A model of version 1 has a hidden layer and no trees.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from mailflock.engine.clustering.linkage import Linkage
from mailflock.engine.features import FEATURES, WORD_CELLS, Floats
from mailflock.engine.trees import Fork, Number, PackedTrees, Tree, packed
from mailflock.errors import InputError
from mailflock.kernel import native
from mailflock.reading.fingerprint import Fingerprint

FORMAT = "mailflock-model"
VERSION = 2
# Each costs every pair of mails some time.
_MOST_TREES = 4096


class _Header(msgspec.Struct):
    format: str
    version: int


class _Unit(msgspec.Struct, forbid_unknown_fields=True):
    weight: Number
    bias: Number
    inputs: list[Number]


class _Linkage(msgspec.Struct, forbid_unknown_fields=True):
    cap: Annotated[int, msgspec.Meta(ge=1, le=10**9)] | None
    alpha: Number
    least_share: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0


class _File(_Header, forbid_unknown_fields=True):
    trained: dict[str, str | int | float]
    linkage: _Linkage
    constant: Number
    features: list[tuple[str, Number]]
    """In the order of each unit's inputs. A list, because tools sort the keys of an object."""
    hidden: list[_Unit]
    idf: Annotated[list[Number], msgspec.Meta(min_length=WORD_CELLS, max_length=WORD_CELLS)]
    trees: Annotated[list[tuple[Number, Fork | Number]], msgspec.Meta(max_length=_MOST_TREES)] = []
    """Each stands after its weight."""


class PackedMap(NamedTuple):
    """Holds a feature map as `kernel/model.c` takes it."""

    idf: bytes
    columns: bytes
    unit_weights: bytes
    biases: bytes
    trees: PackedTrees


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """Everything in Φ that was learned before w, and is then frozen."""

    features: tuple[str, ...]
    idf: Floats
    trees: tuple[Tree, ...] = ()
    hidden_weights: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    """It has a column for each unit."""
    hidden_biases: Floats = field(default_factory=lambda: np.zeros(0, np.float32))

    def phi(self, named: Floats) -> Floats:
        """Returns Φ for rows that have a column for each of `FEATURES`."""
        size = len(self.features) + len(self.hidden_biases) + len(self.trees) + 1
        phi = np.empty((len(named), size), np.float32)
        native.phi(self.packed, np.ascontiguousarray(named, np.float32), phi)
        return phi

    @cached_property
    def packed(self) -> PackedMap:
        columns = np.array([FEATURES.index(name) for name in self.features], np.int32).tobytes()
        layer = _packed(self.hidden_weights), _packed(self.hidden_biases)
        return PackedMap(_packed(self.idf), columns, *layer, packed(self.trees))


@dataclass(frozen=True, eq=False)
class Model:
    feature_map: FeatureMap
    weights: Floats
    linkage: Linkage
    trained: dict[str, str | int | float]
    """How the model was made. For people only."""

    def scores(self, mail: Fingerprint, others: Sequence[Fingerprint]) -> Floats:
        return np.frombuffer(native.scores(self, mail, others), np.float32)

    @cached_property
    def packed_weights(self) -> bytes:
        return _packed(self.weights)

    def stricter(self, by: float) -> "Model":
        """Returns the model with every score lower by that much."""
        return replace(self, weights=np.append(self.weights[:-1], self.weights[-1] - np.float32(by)))

    def to_json(self) -> bytes:
        frozen, weights = self.feature_map, _rounded(self.weights)
        count, first_tree = len(frozen.features), len(frozen.features) + len(frozen.hidden_biases)
        biases = _rounded(frozen.hidden_biases)
        units = zip(weights[count:first_tree], biases, frozen.hidden_weights.T, strict=True)
        file = _File(
            format=FORMAT,
            version=VERSION,
            trained=self.trained,
            linkage=_Linkage(self.linkage.cap, round(self.linkage.alpha, 5), self.linkage.least_share),
            constant=weights[-1],
            features=list(zip(frozen.features, weights[:count], strict=True)),
            hidden=[_Unit(weight, bias, _rounded(inputs)) for weight, bias, inputs in units],
            idf=_rounded(frozen.idf),
            trees=list(zip(weights[first_tree:-1], frozen.trees, strict=True)),
        )
        # A line a field, so that the head of the file can be read by eye.
        fields = msgspec.structs.asdict(file).items()
        lines = [b'"%b": %b' % (name.encode(), msgspec.json.encode(value)) for name, value in fields]
        return b"{\n" + b",\n".join(lines) + b"\n}\n"

    @classmethod
    def from_json(cls, text: str) -> "Model":
        file = _checked(text)
        inputs = np.array([unit.inputs for unit in file.hidden], np.float32)
        feature_map = FeatureMap(
            features=tuple(name for name, _ in file.features),
            idf=np.array(file.idf, np.float32),
            trees=tuple(tree for _, tree in file.trees),
            hidden_weights=inputs.reshape(len(file.hidden), len(file.features)).T.copy(),
            hidden_biases=np.array([unit.bias for unit in file.hidden], np.float32),
        )
        feature_map.phi(np.zeros((0, len(FEATURES)), np.float32))  # This packs the trees, and so checks them.
        weights = [
            *(weight for _, weight in file.features),
            *(unit.weight for unit in file.hidden),
            *(weight for weight, _ in file.trees),
            file.constant,
        ]
        linkage = Linkage(file.linkage.cap, file.linkage.alpha, file.linkage.least_share)
        return cls(feature_map, np.array(weights, np.float32), linkage, file.trained)


def _checked(text: str) -> _File:
    try:
        header = msgspec.json.decode(text, type=_Header)
        if header.format != FORMAT:
            raise InputError(f"its format is {header.format!r}, not {FORMAT!r}")
        if not 1 <= header.version <= VERSION:
            raise InputError(
                f"it has format version {header.version}, and this mailflock reads 1 to {VERSION}"
            )
        file = msgspec.json.decode(text, type=_File)
    except msgspec.MsgspecError as error:
        raise InputError(str(error)) from error
    if unknown := [name for name, _ in file.features if name not in FEATURES]:
        raise InputError(f"it uses the feature {unknown[0]!r}, which this mailflock does not have")
    for number, unit in enumerate(file.hidden):
        if len(unit.inputs) != len(file.features):
            raise InputError(
                f"hidden unit {number} has {len(unit.inputs)} inputs for {len(file.features)} features"
            )
    return file


def _packed(values: Floats) -> bytes:
    return values.astype(np.float32).tobytes()


def _rounded(values: Floats) -> list[float]:
    return [round(value, 5) for value in values.tolist()]
