"""Publishing a model through the store, finding the one in use, and going back."""

import hashlib
import time
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from mailflock.engine.model import Model
from mailflock.errors import InputError, NotFoundError
from mailflock.features.models.files import parse_model
from mailflock.window.records.models import (
    CONFIGURED,
    FILES,
    Catalogue,
    Configuration,
    Publication,
    read_catalogue,
    replace_catalogue,
)
from mailflock.window.stored import Window

# About 4 MB of models like the default.
MOST_KEPT = 20


@dataclass(frozen=True, slots=True)
class InUse:
    model: Model
    """Without any strictness."""
    number: int
    catalogue: Catalogue
    """As it was when this was read."""
    refusals: dict[int, str]
    """The models that should be in use instead, and what is wrong with each."""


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
    kept = list(instead_of.catalogue.publications)
    number = kept[-1].number + 1 if kept else 1
    kept.append(Publication(number, time.time(), by, note, digest_of(content), instead_of.number))
    files: dict[int, bytes | None] = {number: content}
    if len(kept) > MOST_KEPT:
        oldest = next(each for each in kept if each.number != instead_of.number)
        kept.remove(oldest)
        files[oldest.number] = None
    replace_catalogue(window, instead_of.catalogue, Catalogue(number, tuple(kept)), files)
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
    replace_catalogue(window, catalogue, replace(catalogue, chosen=number), {})
    return number


def configuration_of(path: Path | None, model: Model, strictness: float) -> Configuration:
    if not path:
        return Configuration("default", "", strictness)
    return Configuration(str(path.absolute()), digest_of(model.to_json()), strictness)


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
