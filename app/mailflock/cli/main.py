"""The `mailflock` command."""

import gc
import io
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Annotated

import typer

from mailflock.cli import models
from mailflock.cli.agent.command import agent
from mailflock.cli.backup import export, import_, upgrade
from mailflock.cli.checking.command import check
from mailflock.cli.compare import compare
from mailflock.cli.learning.evaluate import evaluate
from mailflock.cli.learning.retrain import retrain
from mailflock.cli.learning.train import train
from mailflock.cli.remote import (
    accounts,
    agents,
    common_blocks,
    corrections,
    evidence,
    explain,
    held_mail,
    hosts,
    incident,
    lists,
    recall,
    verdict,
)
from mailflock.cli.scan import scan
from mailflock.cli.serve import serve
from mailflock.cli.terminal import say
from mailflock.errors import MailflockError
from mailflock.settings import unknown_variables

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_PANELS: dict[str, Sequence[Callable[..., None]]] = {
    "Find batches": (serve, check, scan, compare),
    "Look into a running service": (
        lists.batches,
        lists.search,
        lists.trace,
        explain.explain,
        explain.template,
        lists.alerts,
        lists.audit,
        held_mail.held_mail,
        agents.agents,
        incident.recipients,
        incident.incident,
        evidence.try_rules,
        hosts.hosts,
    ),
    "Act on a running service": (
        lists.queue_ids,
        held_mail.release,
        recall.recall,
        agent,
        evidence.report,
        corrections.merge,
        corrections.split,
        corrections.confirm,
        hosts.reload,
    ),
    "Models": (train, retrain, evaluate),
    "Back up, move and upgrade": (export, import_, upgrade),
}
for panel, commands in _PANELS.items():
    for command in commands:
        name = command.__name__.rstrip("_").replace("_", "-")
        app.command(name, rich_help_panel=panel)(command)
app.add_typer(verdict.app, rich_help_panel="Act on a running service")
app.add_typer(accounts.app, rich_help_panel="Act on a running service")
app.add_typer(common_blocks.app, rich_help_panel="Act on a running service")
app.add_typer(models.app, rich_help_panel="Models")


def _show_version(asked: bool) -> None:
    if asked:
        print("mailflock", version("mailflock"))
        raise typer.Exit


@app.callback()
def _mailflock(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Says which mails were made from one template."""
    for name in unknown_variables():
        say(f"mailflock: {name} is not a setting, and is ignored")


def main() -> None:
    gc.freeze()  # Searching the loaded modules for garbage would take a quarter of a short command's time.
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Subjects come in every script. Files and pipes get UTF-8; a terminal gets what it can show.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    try:
        app(prog_name="mailflock")
    except (MailflockError, OSError) as error:
        say(f"mailflock: {error}")
        sys.exit(1)
