"""`mailflock serve`."""

from typing import Annotated

import typer

from mailflock.cli.options import Config, ModelFile, Strictness
from mailflock.settings import Settings, load_settings


def _setting(name: str, meaning: str, metavar: str) -> typer.models.OptionInfo:
    """The default is only shown: a flag that is not given must not override a variable or the file."""
    option: typer.models.OptionInfo = typer.Option(
        f"--{name}", help=meaning, metavar=metavar, show_default=str(Settings.model_fields[name].default)
    )
    return option


def serve(
    store: Annotated[str | None, _setting("store", "sqlite:///PATH or redis://HOST:PORT/DB.", "URL")] = None,
    model: ModelFile = None,
    strictness: Strictness = None,
    host: Annotated[str | None, _setting("host", "Any but loopback needs a token.", "ADDRESS")] = None,
    port: Annotated[int | None, _setting("port", "The port to listen on.", "PORT")] = None,
    workers: Annotated[int | None, _setting("workers", "Processes that serve requests.", "N")] = None,
    milter: Annotated[
        str | None, typer.Option(help="Also be a milter, at HOST:PORT or unix:PATH.", metavar="ADDRESS")
    ] = None,
    config: Config = None,
) -> None:
    """Run the HTTP service, and the milter if it is given an address."""
    from mailflock import server

    settings = load_settings(
        config,
        store=store,
        model=model,
        strictness=strictness,
        host=host,
        port=port,
        workers=workers,
        milter=milter,
    )
    server.serve(settings)
