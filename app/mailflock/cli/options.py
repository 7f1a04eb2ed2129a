"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of settings.")]
ModelFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A model to use instead of the default.")
]
Strictness = Annotated[
    float | None,
    typer.Option(metavar="X", help="Above 0 joins less readily, below 0 more readily.", show_default="0"),
]
