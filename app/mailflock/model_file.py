"""Model files on disk."""

from pathlib import Path

from mailflock.errors import InputError
from mailflock.similarity.model import Model

DEFAULT_MODEL = Path(__file__).with_name("default-model.json")
# A hundred times the default model.
_MAX_MODEL_CHARS = 16 * 1024 * 1024


def load_model(path: Path | None) -> Model:
    path = path or DEFAULT_MODEL
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_MAX_MODEL_CHARS + 1)
        if len(text) > _MAX_MODEL_CHARS:
            raise InputError(f"it is larger than {_MAX_MODEL_CHARS:,} bytes")
        return Model.from_json(text)
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path} is not a usable model: {error}") from error


def save_model(model: Model, path: Path) -> None:
    """Replaces `path` in one step, so that an interruption never leaves half a model."""
    path = path.resolve()
    partial = path.with_name(path.name + ".partial")
    try:
        partial.write_bytes(model.to_json())
        partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot write the model {path}: {error.strerror}") from error
