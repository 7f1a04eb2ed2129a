"""`mailflock merge`, `split` and `confirm`."""

import sys
from collections.abc import Callable
from typing import Annotated, Any, Literal

import typer

from mailflock.cli.remote.client import BatchId, Client, Note, Url
from mailflock.cli.remote.explain import mails_named
from mailflock.cli.terminal import Config, say
from mailflock.display import counted
from mailflock.engine.ids import split_id
from mailflock.errors import InputError


def merge(
    batch: BatchId,
    into: Annotated[str, typer.Argument(metavar="INTO", help="The batch that stays.")],
    note: Note = "",
    url: Url = None,
    config: Config = None,
    keep_verdict: Annotated[
        Literal["into", "merged"] | None,
        typer.Option(help="Whose verdict stays, if both have one.", show_default="into"),
    ] = None,
) -> None:
    """Move a batch's mails into another batch."""
    client, body = Client(config, url), {"into": into, "note": note, "keep_verdict": keep_verdict or "into"}
    if warning := client.ask("POST", "batches", batch, "merge", "preview", body=body).json()["warning"]:
        say(f"Warning: {warning}")
        if not keep_verdict:
            if not sys.stdin.isatty():
                raise InputError("nothing was merged; say whose verdict stays with --keep-verdict")
            typer.confirm("Merge anyway?", abort=True, err=True)
    _show_batch(client.ask("POST", "batches", batch, "merge", body=body).json())


def split(
    batch: BatchId,
    mails: Annotated[list[str], typer.Argument(metavar="MAIL...", help="Ids, queue ids or Message-IDs.")],
    with_like: Annotated[
        bool, typer.Option("--with-like", help="Also take the mails that are like these.")
    ] = False,
    preview: Annotated[
        bool, typer.Option("--preview", help="Say what it would do, and change nothing.")
    ] = False,
    note: Note = "",
    url: Url = None,
    config: Config = None,
) -> None:
    """Take mails out of a batch, into a new one."""
    client = Client(config, url)
    body = {"mail_ids": _member_ids(client, mails, batch), "with_like": with_like, "note": note}
    if preview:
        _show_outlook(client.ask("POST", "batches", batch, "split", "preview", body=body).json(), print)
        return
    made = client.ask("POST", "batches", batch, "split", body=body).json()
    _show_batch(made)
    _show_outlook(made["outlook"], say)
    if action := made["freed_from"]:
        say(
            f"Warning: the verdict {action} stays behind, so mail that joins the new batch goes free of it."
            f" To stop that mail too: mailflock verdict set {made['batch_id']} {action}"
        )


def _member_ids(client: Client, names: list[str], batch: str) -> list[str]:
    """Returns the id of the one mail in the batch that each name stands for."""
    # The batch may be named by an id that it had before a merge.
    facts = client.ask("GET", "batches", batch).json()
    batch, stream = facts["batch_id"], facts["stream"]
    return [name if split_id(name) else _member_id(client, name, batch, stream) for name in names]


def _member_id(client: Client, name: str, batch: str, stream: str) -> str:
    ids: list[str] = [
        each["mail_id"] for each in mails_named(client, name, stream) if each["batch_id"] == batch
    ]
    if not ids:
        raise InputError(f"the mail {name!r} is not in this batch")
    if len(ids) > 1:
        raise InputError(f"{name!r} names several mails of this batch; give their ids: {' '.join(ids)}")
    return ids[0]


def _show_outlook(outlook: Any, line: Callable[[str], object]) -> None:
    line("If each of the batch's latest mails came again, the new batch would get")
    line(
        "  {following} of the {leaving} split out, and {straying} of the {staying} left.".format_map(outlook)
    )
    if outlook["verdict"]:
        line("The verdict {verdict} would stop {still_stopped} of the {staying} left.".format_map(outlook))
    for warning in outlook["warnings"]:
        line(f"Warning: {warning}")
    if outlook["like"]:
        line(f"--with-like takes these along: {' '.join(outlook['like'])}")


def confirm(batch: BatchId, note: Note = "", url: Url = None, config: Config = None) -> None:
    """Say that a batch is right as it is."""
    _show_batch(Client(config, url).ask("POST", "batches", batch, "confirm", body={"note": note}).json())


def _show_batch(batch: Any) -> None:
    verdict = f", verdict {batch['verdict']['action']}" if batch["verdict"] else ""
    print(f"{batch['batch_id']}: {counted(batch['size'], 'mail', 'mails')}{verdict}")
