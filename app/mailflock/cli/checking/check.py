"""Trying the whole set-up, without taking any mail."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from mailflock.cli.checking.finding import Finding
from mailflock.cli.options import Config
from mailflock.cli.terminal import inert
from mailflock.errors import MailflockError
from mailflock.settings import Settings, load_settings


def check(
    store: Annotated[str | None, typer.Option(metavar="URL", help="As given to `serve`.")] = None,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="As given to `serve`.")] = None,
    milter: Annotated[str | None, typer.Option(metavar="ADDRESS", help="As given to `serve`.")] = None,
    config: Config = None,
) -> None:
    """Try the settings, model, store, webhook and Postfix, and say what to change."""
    from mailflock.cli.checking import own, postfix

    settings = load_settings(config, store=store, model=model, milter=milter)
    parts: dict[str, Callable[[Settings], Iterator[Finding]]] = {
        "settings": own.of_settings,
        "model": own.of_model,
        "store": own.of_store,
        "webhook": own.of_webhook,
        "Postfix": postfix.of_postfix,
    }
    has_failed = False
    for name, part in parts.items():
        findings: list[Finding] = []
        try:
            findings.extend(part(settings))
        except MailflockError as error:
            findings.append(Finding("FAIL", str(error)))
        for level, text in findings:
            print(f"{level:4}  {name:8}  {inert(text)}")
            has_failed |= level == "FAIL"
    raise typer.Exit(has_failed)
