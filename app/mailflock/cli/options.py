"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of settings.")]
ModelFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A model to use instead of the default.")
]
