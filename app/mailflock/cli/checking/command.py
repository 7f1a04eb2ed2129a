"""`mailflock check`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from mailflock.cli.checking.finding import Finding
from mailflock.cli.remote.client import Client, Url
from mailflock.cli.terminal import Config
from mailflock.display import inert
from mailflock.errors import MailflockError
from mailflock.settings import load_settings

_PROBE = "The probe"


def check(
    store: Annotated[str | None, typer.Option(metavar="URL", help="As given to `serve`.")] = None,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="As given to `serve`.")] = None,
    milter: Annotated[str | None, typer.Option(metavar="ADDRESS", help="As given to `serve`.")] = None,
    config: Config = None,
    probe: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="Send a test mail to this address of yours, and see that Postfix holds it. Needs root.",
            rich_help_panel=_PROBE,
        ),
    ] = None,
    smtp: Annotated[
        str,
        typer.Option(metavar="HOST:PORT", help="Where this host's Postfix listens.", rich_help_panel=_PROBE),
    ] = "127.0.0.1:25",
    stream: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The stream that gets its mail.",
            show_default="milter_stream",
            rich_help_panel=_PROBE,
        ),
    ] = None,
    url: Url = None,
) -> None:
    """Try the settings, model, store, alert mail, webhook and Postfix, and say what to change."""
    from mailflock.cli.checking import own, postfix  # Here, so that other commands do not pay for them.
    from mailflock.cli.checking.probe import SECONDS, check_hold

    settings = load_settings(config, store=store, model=model, milter=milter)
    parts = {
        "settings": own.check_settings(settings),
        "model": own.check_model(settings),
        "store": own.check_store(settings),
        "alerts": own.check_alert_mail(settings),
        "webhook": own.check_webhook(settings),
        "Postfix": postfix.check_postfix(settings),
        "probe": check_hold(
            Client(config, url, seconds=SECONDS), stream or settings.milter_stream, smtp, probe
        ),
    }
    levels = {level for name, findings in parts.items() for level in _shown(name, findings)}
    raise typer.Exit("FAIL" in levels)


def _shown(name: str, findings: Iterator[Finding]) -> Iterator[str]:
    """Prints a part's findings, of which an error is the last, and yields their levels."""
    for level, text in _with_any_error(findings):
        print(f"{level:4}  {name:8}  {inert(text)}", flush=True)
        yield level


def _with_any_error(findings: Iterator[Finding]) -> Iterator[Finding]:
    try:
        yield from findings
    except MailflockError as error:
        yield Finding("FAIL", str(error))
