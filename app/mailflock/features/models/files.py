"""Model files on disk."""

import os
from functools import lru_cache
from pathlib import Path

from mailflock.engine.model import Model
from mailflock.errors import InputError
from mailflock.files import replacing

DEFAULT_MODEL = Path(__file__).with_name("default-model.json")
# Sixty times the default model.
_MAX_MODEL_CHARS = 16 * 1024 * 1024


def load_model(path: Path | None) -> Model:
    path = path or DEFAULT_MODEL
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_MAX_MODEL_CHARS + 1)
        if len(text) > _MAX_MODEL_CHARS:
            raise InputError(f"it is larger than {_MAX_MODEL_CHARS:,} bytes")
        return parse_model(text)
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path} is not a usable model: {error}") from error


@lru_cache(maxsize=2)
def parse_model(text: str) -> Model:
    """Returns the model in a file's text. A model never changes, so detectors in one process share it."""
    try:
        return Model.from_json(text)
    except RecursionError as error:
        raise InputError("it is nested too deeply") from error


def check_writable(path: Path) -> None:
    """Raises `InputError` now if `save_model` could not write there after long work."""
    if path.is_dir() or not os.access(path.resolve().parent, os.W_OK):
        raise InputError(f"cannot write the model {path}: name a file in a folder that you can write to")


def save_model(model: Model, path: Path) -> None:
    """Replaces `path` in one step, so that an interruption never leaves half a model."""
    try:
        with replacing(path, 0o666) as partial:
            partial.write_bytes(model.to_json())
    except OSError as error:
        raise InputError(f"cannot write the model {path}: {error.strerror}") from error
