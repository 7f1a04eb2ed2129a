"""`mailflock serve`."""

from functools import partial
from typing import Annotated

import typer

from mailflock.cli.terminal import Config, ModelFile, Strictness, say
from mailflock.errors import InputError
from mailflock.settings import Settings, load_settings


def _setting(name: str, meaning: str, metavar: str) -> typer.models.OptionInfo:
    """Returns an option that only shows its default, so that it overrides no variable or file unasked."""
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
    is_demo: Annotated[
        bool, typer.Option("--demo", help="Fill the console with made-up mail, in a throwaway store.")
    ] = False,
) -> None:
    """Run the HTTP service and its console, and the milter if it is given an address."""
    from mailflock.cli import server

    load = partial(
        load_settings,
        config,
        store=store,
        model=model,
        strictness=strictness,
        host=host,
        port=port,
        workers=workers,
        milter=milter,
    )
    settings = load()
    if not is_demo:
        server.serve(settings, load)
        return
    if store or milter:
        raise InputError(
            "--demo has a throwaway store and takes no real mail; leave out --store and --milter"
        )
    from mailflock.learning.synthetic.demo.feeding import demo

    say("Making up the last few hours of mail. The console is then at the address below.")
    with demo(settings) as its_own:
        server.serve(its_own, None)
