"""`mailflock verdict`."""

from typing import Annotated, Any

import typer

from mailflock.cli.remote.client import BatchId, Client, Expiry, Limit, Note, StreamName, Url
from mailflock.cli.remote.period import Since, Until, period_of
from mailflock.cli.terminal import Config, minute, print_rows, say
from mailflock.display import counted, inert
from mailflock.engine.member import Action
from mailflock.engine.reasons import SPARED
from mailflock.settings import DEFAULT_STREAM

app = typer.Typer(name="verdict", help="Say what is done with a batch's further mail.", no_args_is_help=True)

ActionName = Annotated[
    Action, typer.Argument(case_sensitive=False, help="What to do with each further mail.")
]
WholeTemplate = Annotated[
    bool | None,
    typer.Option(help="Reach all mail of the template, whatever it says.", show_default="as before"),
]
IgnoredMarks = Annotated[
    str | None,
    typer.Option(
        metavar="IDS", help="The marks not to ask for, with commas between them.", show_default="as before"
    ),
]


@app.command("set")
def give(
    batch: BatchId,
    action: ActionName,
    note: Note = "",
    expires_in: Expiry = None,
    streams: Annotated[
        str | None, typer.Option(metavar="NAMES", help="Other streams to cover, with commas between them.")
    ] = None,
    ignore_marks: IgnoredMarks = None,
    whole_template: WholeTemplate = None,
    recall: Annotated[
        bool | None, typer.Option(help="Also move delivered copies to Junk.", show_default="as before")
    ] = None,
    url: Url = None,
    config: Config = None,
) -> None:
    """Give a verdict. It applies to the batch's next mail."""
    names = _names_in(streams)
    choices = {"streams": names, "ignored_marks": _names_in(ignore_marks), "whole_template": whole_template}
    body = wanted_verdict(action, note, expires_in) | choices | {"recall": recall}
    given = Client(config, url).ask("PUT", "batches", batch, "verdict", body=body).json()
    show_verdict(batch, given)
    print(inert(given["terms"]["sentence"]))
    for name in sorted({*(names or ())} - {*given["streams"]}):
        say(f"Warning: in the stream {name}, this mail has a verdict of its own, which stays.")


@app.command()
def preview(
    batch: BatchId,
    action: ActionName,
    ignore_marks: IgnoredMarks = None,
    whole_template: WholeTemplate = None,
    url: Url = None,
    config: Config = None,
) -> None:
    """Show what a verdict would reach, and change nothing."""
    body = {"action": action, "ignored_marks": _names_in(ignore_marks), "whole_template": whole_template}
    reach = (
        Client(config, url).ask("PUT", "batches", batch, "verdict", body=body, dry_run=True).json()["reach"]
    )
    checked, recipients = (
        counted(reach["checked"], "mail", "mails"),
        counted(reach["recipients"], "recipient", "recipients"),
    )
    print(f"Of the latest {checked}, {action} would reach {reach['reached']}, to {recipients}.")
    if reach["elsewhere"]:
        print(f"Not reached: {reach['elsewhere']} that would join a batch set apart from this one.")
    for warning in reach["warnings"]:
        print(f"Warning: {warning}")
    _show_terms(reach["terms"])
    _show_counts("Senders", reach["senders"])
    _show_counts("Subjects", reach["subjects"])


@app.command()
def show(batch: BatchId, url: Url = None, config: Config = None) -> None:
    """Show what a batch's verdict asks of a mail, and whom it has spared."""
    given = Client(config, url).ask("GET", "batches", batch, "verdict").json()
    show_verdict(batch, given)
    _show_terms(given["terms"])


@app.command()
def lift(batch: BatchId, note: Note = "", url: Url = None, config: Config = None) -> None:
    """Take a verdict away. Mail that is held stays held."""
    client = Client(config, url)
    client.ask("DELETE", "batches", batch, "verdict", note=note)
    show_verdict(batch, None)
    if copies := client.ask("GET", "batches", batch, "recalled").json()["items"]:
        still = counted(len(copies), "copy is", "copies are")
        print(f"{still} still in Junk. To move them back: mailflock recall {inert(batch)} --undo --yes")


@app.command()
def undo(batch: BatchId, note: Note = "", url: Url = None, config: Config = None) -> None:
    """Put back what stood before a person's last change of the verdict."""
    show_verdict(
        batch,
        Client(config, url).ask("POST", "batches", batch, "verdict", "undo", note=note).json()["verdict"],
    )


@app.command("list")
def list_all(
    since: Since = "",
    until: Until = "",
    stream: StreamName = DEFAULT_STREAM,
    limit: Limit = 1000,
    url: Url = None,
    config: Config = None,
) -> None:
    """List the verdicts that stand."""
    rows = [
        (
            b["batch_id"],
            v["action"],
            minute(v["given_at"]),
            minute(v["expires_at"]) or "never",
            b["subject"],
            v["note"],
            b["terms"]["sentence"],
        )
        for b in Client(config, url).items("verdicts", limit=limit, stream=stream, **period_of(since, until))
        if (v := b["verdict"])
    ]
    print_rows(
        ("Batch", "Verdict", "Given (UTC)", "Expires", "Subject", "Note", "Reach"), rows, "No verdicts."
    )


def wanted_verdict(action: str, note: str, expires_in: str | None) -> dict[str, object]:
    """Returns a request's body. It leaves out what was not given, which a standing verdict then keeps."""
    expiry = {"expires_in": None if expires_in.lower() == "never" else expires_in} if expires_in else {}
    return {"action": action, **({"note": note} if note else {}), **expiry}


def show_verdict(name: str, verdict: Any) -> None:
    until = f" until {minute(verdict['expires_at'])} UTC" if verdict and verdict["expires_at"] else ""
    streams = verdict.get("streams", ()) if verdict else ()
    where = f", in the streams {', '.join(streams)}" if len(streams) > 1 else ""
    recall = ", with recall" if verdict and verdict["recall"] else ""
    print(f"{inert(name)}: {verdict['action'] if verdict else 'no verdict'}{until}{recall}{where}")


def _names_in(text: str | None) -> list[str] | None:
    return None if text is None else text.replace(",", " ").split()


def _show_terms(terms: Any) -> None:
    print(inert(terms["sentence"]))
    if terms["marks"]:
        print("\nMarks")
    for mark in terms["marks"]:
        remark = " (taken off)" if mark["is_ignored"] else " (the sender's own)" * mark["is_usual"]
        print(f"  {mark['mark_id']:12}  {inert(mark['name'])}{remark}")
    _show_counts("Spared", {SPARED.get(why, why): count for why, count in terms["spared"].items()})
    _show_counts("Spared senders", terms["spared_senders"])


def _show_counts(heading: str, counts: dict[str, int]) -> None:
    if counts:
        print(f"\n{heading}")
        print(*(f"{count:6}  {inert(text) or '(none)'}" for text, count in counts.items()), sep="\n")
