"""Publishing a model through the store, so that every worker finds it, and going back.

One record, the catalogue, says which model is in use. It changes in one commit with the files that it names.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from mailflock.engine.model import Model
from mailflock.errors import InputError, NotFoundError, StoreError
from mailflock.features.models.files import parse_model
from mailflock.store.stream import Stream
from mailflock.store.tables import ONLY, Source, Table
from mailflock.store.transaction import Transaction

# About 4 MB of models like the default.
MOST_KEPT = 20
# A stream's name starts with a letter or a digit.
MODELS_STREAM = "_models"
# The number of the model that the settings name, which is not in the store.
CONFIGURED = 0


class Publication(msgspec.Struct, frozen=True):
    number: int
    time: float
    by: str
    note: str
    digest: str
    replaced: int
    """The model that was in use before, and is again after a rollback."""


class Catalogue(msgspec.Struct, frozen=True):
    chosen: int = CONFIGURED
    publications: tuple[Publication, ...] = ()
    """They are in order of age."""

    def find(self, number: int) -> Publication | None:
        return next((each for each in self.publications if each.number == number), None)


class Configuration(msgspec.Struct, frozen=True):
    """Holds what the service last started with. Its flags are in no file that a command could read."""

    model: str
    digest: str
    """It is empty for the default model, which may differ between versions of mailflock."""
    strictness: float


MODEL_FILES = Table("model", bytes)
CATALOGUE = Table("catalogue", Catalogue)
CONFIGURATION = Table("configuration", Configuration, is_exported=False)


@dataclass(frozen=True, slots=True)
class InUse:
    model: Model
    """No strictness is applied to it."""
    number: int
    catalogue: Catalogue
    """The catalogue as it was when this was read."""
    refusals: dict[int, str]
    """The models that should be in use instead, and what is wrong with each."""


def model_in_use(stream: Stream, configured: Model) -> InUse:
    """Returns the chosen model, or the last usable one before it, as the workers that ran on would."""
    catalogue, refusals = read_catalogue(stream), dict[int, str]()
    publication = catalogue.find(catalogue.chosen)
    while publication:
        try:
            model = published_model(stream, catalogue, publication.number)
            return InUse(model, publication.number, catalogue, refusals)
        except InputError as error:
            refusals[publication.number] = str(error)
        publication = catalogue.find(publication.replaced)
    return InUse(configured, CONFIGURED, catalogue, refusals)


def published_model(stream: Stream, catalogue: Catalogue, number: int) -> Model:
    if not (publication := catalogue.find(number)):
        raise NotFoundError(f"the store has no model {number}; see `mailflock models list`")
    try:
        content = MODEL_FILES.get(stream, number.to_bytes(4)) or b""
        if digest_of(content) != publication.digest:
            raise InputError("it was damaged in the store")
        return parse_model(content.decode(errors="replace"))
    except (InputError, msgspec.MsgspecError) as error:
        raise InputError(f"the published model {number} is not usable: {error}") from error


def publish(stream: Stream, content: bytes, instead_of: InUse, by: str, note: str) -> int:
    """Returns the new model's number."""
    kept = list(instead_of.catalogue.publications)
    number = kept[-1].number + 1 if kept else 1
    kept.append(Publication(number, stream.now, by, note, digest_of(content), instead_of.number))
    files: dict[int, bytes | None] = {number: content}
    if len(kept) > MOST_KEPT:
        oldest = next(each for each in kept if each.number != instead_of.number)
        kept.remove(oldest)
        files[oldest.number] = None
    _replace_catalogue(stream, instead_of.catalogue, Catalogue(number, tuple(kept)), files)
    return number


def roll_back(stream: Stream, number: int | None) -> int:
    """Goes back to that model, or else to the one that the chosen model replaced. Returns its number."""
    catalogue = read_catalogue(stream)
    if number is None:
        if not (chosen := catalogue.find(catalogue.chosen)):
            raise InputError("no published model is in use, so there is nothing to roll back")
        number = chosen.replaced
    if number != CONFIGURED:
        published_model(stream, catalogue, number)
    _replace_catalogue(stream, catalogue, replace(catalogue, chosen=number), {})
    return number


def configuration_of(path: Path | None, model: Model, strictness: float) -> Configuration:
    if not path:
        return Configuration("default", "", strictness)
    return Configuration(str(path.absolute()), digest_of(model.to_json()), strictness)


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_catalogue(source: Source) -> Catalogue:
    try:
        return CATALOGUE.get(source, ONLY) or Catalogue()
    except msgspec.MsgspecError as error:
        raise StoreError(f"the store's list of models is damaged: {error}") from error


def _replace_catalogue(
    stream: Stream, before: Catalogue, after: Catalogue, files: Mapping[int, bytes | None]
) -> None:
    """Commits a catalogue with its `files`, which are by number. None drops a file."""

    def plan(tx: Transaction) -> None:
        if read_catalogue(tx) != before:
            raise StoreError(
                "someone else changed the model in use meanwhile, so nothing was changed; try again"
            )
        for number, content in files.items():
            MODEL_FILES.put(tx, number.to_bytes(4), content)
        CATALOGUE.put(tx, ONLY, after)
        tx.change.must_last = True

    stream.transact(plan)
