"""Writing a file so that an interruption never leaves half of it."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path, mode: int = 0o600) -> Iterator[Path]:
    """Yields an empty file to fill, which then takes the place of `path`. By default it is private."""
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.resolve().parent) as folder:
        (partial := Path(folder, path.name)).touch(mode)
        yield partial
        partial.replace(path.resolve())
