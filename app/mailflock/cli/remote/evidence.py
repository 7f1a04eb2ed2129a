"""`mailflock report` and `try-rules`."""

import os
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn

import typer

from mailflock.cli.remote.client import AnyStream, Client, StreamName, Url
from mailflock.cli.terminal import Config, minute, print_rows, say
from mailflock.display import counted
from mailflock.engine.evidence import Evidence
from mailflock.errors import InputError, MailflockError, NotFoundError
from mailflock.settings import DEFAULT_STREAM
from mailflock.settings.loading import load_rules


def report(
    kind: Annotated[Literal["spam", "ham"], typer.Argument(help="`ham` means not spam.")],
    file: Annotated[
        Path | None, typer.Argument(help="The mail, or a forward of it.", show_default="standard input")
    ] = None,
    reporter: Annotated[
        str | None, typer.Option(metavar="ADDRESS", envvar="SASL_USERNAME", help="Who reports it.")
    ] = None,
    sent_to: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            envvar="ORIGINAL_RECIPIENT",
            help="The alias. Without a reporter, it is the user who logged in to write to this.",
        ),
    ] = None,
    stream: AnyStream = None,
    url: Url = None,
    config: Config = None,
) -> None:
    """Pass on a user's report. A mail alias can pipe to this."""
    if not reporter and not sent_to:
        # Anyone can write to an alias under any name, so only a login says who it was.
        say("mailflock: a report counts only from a user who has logged in; or give --reporter")
        raise typer.Exit(os.EX_NOPERM)
    raw = file.read_bytes() if file else sys.stdin.buffer.read()
    who = {"reporter": reporter} if reporter else {"sent_to": sent_to}
    # A mail server bounces a forward at any status but EX_TEMPFAIL, and the site's faults can be mended.
    try:
        client = Client(config, url, "report")
    except MailflockError as error:
        _fail(error, os.EX_TEMPFAIL)
    try:
        filed = client.ask("POST", "reports", body=raw, kind=kind, stream=stream, **who).json()
    except MailflockError as error:
        is_refused = isinstance(error, InputError) and not isinstance(error, NotFoundError)
        _fail(error, os.EX_DATAERR if is_refused else os.EX_TEMPFAIL)
    print(": ".join(filter(None, (filed["batch_id"], filed["detail"]))))


def _fail(error: MailflockError, status: int) -> NoReturn:
    say(f"mailflock: {error}")
    raise typer.Exit(status) from error


def try_rules(
    file: Annotated[
        Path | None, typer.Argument(help="A TOML file with rules.", show_default="the service's own")
    ] = None,
    stream: StreamName = DEFAULT_STREAM,
    url: Url = None,
    config: Config = None,
) -> None:
    """Show what rules would have done to the mail in the window, and change nothing."""
    client, effects, cursor = Client(config, url), list[Any](), None
    body = {"rules": [each.model_dump(mode="json") for each in load_rules(file)] if file else None}
    while True:
        page = client.ask("POST", "rules", "preview", body=body, stream=stream, cursor=cursor).json()
        effects += page["items"]
        if not (cursor := page["next_cursor"]):
            break
    rows = [
        (
            e["batch"]["batch_id"],
            e["rule"],
            e["action"],
            e["mails"],
            minute(e["since"]),
            *_batch_cells(e["batch"]),
        )
        for e in effects
    ]
    headings = ("Batch", "Rule", "Action", "Mails", "Since (UTC)", "Verdict now", "Evidence now", "Subject")
    print_rows(headings, rows, "No rule would have acted.")
    totals = sum(
        (Counter({(each["rule"], each["action"]): each["mails"]}) for each in effects), Counter[Any]()
    )
    for (rule, action), mails in totals.items():
        say(f"The rule {rule} would {action} {counted(mails, 'mail', 'mails')}.")


def _batch_cells(batch: Any) -> tuple[str, ...]:
    verdict = batch["verdict"]["action"] if batch["verdict"] else ""
    return verdict, Evidence(**batch["evidence"]).in_words(batch["size"]), batch["subject"]
