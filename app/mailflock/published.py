"""Models that are published through the store, so that every worker finds them.

One record, the catalogue, says which is in use. It changes in the same commit as the files that it names,
and only if nobody changed it since it was read.
"""

import hashlib
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec
from msgspec.structs import replace

from mailflock.errors import InputError, NotFoundError, StoreError
from mailflock.model_file import parse_model
from mailflock.similarity.model import Model
from mailflock.window.interface import Change, Store, Window
from mailflock.window.records import Records

# A stream's name starts with a letter or a digit.
WINDOW = "_models"
# The number of the model that the settings name, which is not in the store.
CONFIGURED = 0
# About 4 MB of models like the default.
MOST_KEPT = 20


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
    """Oldest first."""

    def find(self, number: int) -> Publication | None:
        return next((each for each in self.publications if each.number == number), None)


class Configuration(msgspec.Struct, frozen=True):
    """What the service last started with. Its flags are in no file that a command could read."""

    model: str
    digest: str
    """Empty for the default model, which may differ between versions of mailflock."""
    strictness: float

    @classmethod
    def of(cls, path: Path | None, model: Model, strictness: float) -> Self:
        if not path:
            return cls("default", "", strictness)
        return cls(str(path.absolute()), digest_of(model.to_json()), strictness)


@dataclass(frozen=True, slots=True)
class InUse:
    model: Model
    """Without any strictness."""
    number: int
    catalogue: Catalogue
    """As it was when this was read."""
    refusals: dict[int, str]
    """The models that should be in use instead, and what is wrong with each."""


CATALOGUE = Records("catalogue", Catalogue)
FILES = Records("model", bytes)
CONFIGURATION = Records("configuration", Configuration)
ONLY = b"."


def models_window(store: Store) -> Window:
    return store.window(WINDOW, 0)


def read_catalogue(window: Window) -> Catalogue:
    try:
        return CATALOGUE.get(window, ONLY) or Catalogue()
    except msgspec.MsgspecError as error:
        raise StoreError(f"the store's list of models is damaged: {error}") from error


def model_in_use(window: Window, configured: Model) -> InUse:
    """Goes back past unusable models, so that a worker that starts late agrees with those that ran on."""
    catalogue, refusals = read_catalogue(window), dict[int, str]()
    publication = catalogue.find(catalogue.chosen)
    while publication:
        try:
            model = published_model(window, catalogue, publication.number)
            return InUse(model, publication.number, catalogue, refusals)
        except InputError as error:
            refusals[publication.number] = str(error)
        publication = catalogue.find(publication.replaced)
    return InUse(configured, CONFIGURED, catalogue, refusals)


def published_model(window: Window, catalogue: Catalogue, number: int) -> Model:
    if not (publication := catalogue.find(number)):
        raise NotFoundError(f"the store has no model {number}; see `mailflock models list`")
    try:
        content = FILES.get(window, number.to_bytes(4)) or b""
        if digest_of(content) != publication.digest:
            raise InputError("it was damaged in the store")
        return parse_model(content.decode(errors="replace"))
    except (InputError, msgspec.MsgspecError) as error:
        raise InputError(f"the published model {number} is not usable: {error}") from error


def publish(window: Window, content: bytes, instead_of: InUse, by: str, note: str) -> int:
    """Returns the new model's number."""
    kept, change = list(instead_of.catalogue.publications), Change()
    number = kept[-1].number + 1 if kept else 1
    kept.append(Publication(number, time.time(), by, note, digest_of(content), instead_of.number))
    FILES.put(change, number.to_bytes(4), content)
    if len(kept) > MOST_KEPT:
        oldest = next(each for each in kept if each.number != instead_of.number)
        kept.remove(oldest)
        FILES.drop(change, oldest.number.to_bytes(4))
    _commit(window, change, instead_of.catalogue, Catalogue(number, tuple(kept)))
    return number


def roll_back(window: Window, number: int | None) -> int:
    """To that model, or else to the one that the chosen model replaced. Returns its number."""
    catalogue = read_catalogue(window)
    if number is None:
        if not (chosen := catalogue.find(catalogue.chosen)):
            raise InputError("no published model is in use, so there is nothing to roll back")
        number = chosen.replaced
    if number != CONFIGURED:
        published_model(window, catalogue, number)
    _commit(window, Change(), catalogue, replace(catalogue, chosen=number))
    return number


def note_configuration(window: Window, configuration: Configuration) -> None:
    CONFIGURATION.put(change := Change(), ONLY, configuration)
    window.commit(change)


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _commit(window: Window, change: Change, before: Catalogue, after: Catalogue) -> None:
    found = CATALOGUE.watch(window, ONLY, change) or Catalogue()
    CATALOGUE.put(change, ONLY, after)
    if found != before or window.commit(change) is None:
        raise StoreError("someone else changed the model in use meanwhile, so nothing was changed; try again")
