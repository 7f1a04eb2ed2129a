"""Models that are published through the store, so that every worker finds them.

One record, the catalogue, says which is in use. It changes in the same commit as the files that it names,
and only if nobody changed it since it was read.
"""

from collections.abc import Mapping

import msgspec

from mailflock.errors import StoreError
from mailflock.store.change import Change
from mailflock.store.interface import Store
from mailflock.window.records.records import Records
from mailflock.window.stored import Window, open_window

# A stream's name starts with a letter or a digit.
MODELS_WINDOW = "_models"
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
    """Oldest first."""

    def find(self, number: int) -> Publication | None:
        return next((each for each in self.publications if each.number == number), None)


class Configuration(msgspec.Struct, frozen=True):
    """What the service last started with. Its flags are in no file that a command could read."""

    model: str
    digest: str
    """Empty for the default model, which may differ between versions of mailflock."""
    strictness: float


CATALOGUE = Records("catalogue", Catalogue)
FILES = Records("model", bytes)
CONFIGURATION = Records("configuration", Configuration)
ONLY = b"."


def models_window(store: Store) -> Window:
    return open_window(store, MODELS_WINDOW, 0)


def read_catalogue(window: Window) -> Catalogue:
    try:
        return CATALOGUE.get(window, ONLY) or Catalogue()
    except msgspec.MsgspecError as error:
        raise StoreError(f"the store's list of models is damaged: {error}") from error


def note_configuration(window: Window, configuration: Configuration) -> None:
    CONFIGURATION.put(change := Change(), ONLY, configuration)
    window.commit(change)


def replace_catalogue(
    window: Window, before: Catalogue, after: Catalogue, files: Mapping[int, bytes | None]
) -> None:
    """`files` are by number. None drops one."""
    change = Change(must_last=True)
    for number, content in files.items():
        if content is None:
            FILES.drop(change, number.to_bytes(4))
        else:
            FILES.put(change, number.to_bytes(4), content)
    found = CATALOGUE.watch(window, ONLY, change) or Catalogue()
    CATALOGUE.put(change, ONLY, after)
    if found != before or window.commit(change) is None:
        raise StoreError("someone else changed the model in use meanwhile, so nothing was changed; try again")
