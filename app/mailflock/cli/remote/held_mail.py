"""`mailflock held-mail` and `release`."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any

import typer

from mailflock.cli.programs import postfix
from mailflock.cli.remote.client import MOST_AT_ONCE, AnyStream, Client, Limit, Note, Url
from mailflock.cli.terminal import Config, minute, print_rows, say
from mailflock.display import counted
from mailflock.engine.ids import SAFE_QUEUE_ID, split_id
from mailflock.errors import InputError, NotFoundError

# Postfix notes a mail's arrival when it begins, and mailflock when it ends. Short queue ids are used again.
_SAME_MAIL_SECONDS = 3600

Account = Annotated[str | None, typer.Option(metavar="USER", help="Only what this account sent.")]


def held_mail(
    batch: Annotated[str | None, typer.Argument(metavar="[BATCH]", help="Only this batch.")] = None,
    account: Account = None,
    stream: AnyStream = None,
    limit: Limit = 1000,
    url: Url = None,
    config: Config = None,
) -> None:
    """List the mails that are held."""
    _show(
        list(
            Client(config, url).items(
                "held", "mails", limit=limit, stream=stream, batch_id=batch, user=account
            )
        )
    )


def release(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[BATCH | QUEUE_ID]...", help="What to release.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="All mail that mailflock held.")] = False,
    account: Account = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete the mail instead, for good.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Also release mail that may be spam.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list it.")] = False,
    note: Note = "",
    stream: AnyStream = None,
    url: Url = None,
    config: Config = None,
) -> None:
    """Release held mail from Postfix's queue, or delete it. Run this as root, on Postfix's host."""
    if bool(names) == everything and not (account and not names):
        raise InputError("name batches or queue ids, or else give --all or --account")
    client, verb = Client(config, url), "deleted" if delete else "released"
    named = _held_named(client, names or [], stream, account)
    wanted, by_id = list({each["held_id"]: each for each in named}.values()), _queue_ids_in(names or [])
    queue, server = postfix.on_hold(), postfix.setting("myhostname").lower()
    here = [each for each in wanted if _is_queued(queue, each)]
    missing = [each for each in wanted if not _is_queued(queue, each)]
    gone = [each for each in missing if (each["server"] or "").lower() == server]
    staying = [each for each in here if each["stays_because"] and each["queue_id"] not in by_id]
    if force or delete:
        staying = []
    left = {each["held_id"] for each in staying}
    here = [each for each in here if each["held_id"] not in left]
    if dry_run:
        _show(here)
    else:
        for at in range(0, len(here), MOST_AT_ONCE):
            step = here[at : at + MOST_AT_ONCE]
            (postfix.delete if delete else postfix.release)([each["queue_id"] for each in step])
            record_outcome(client, step, verb, note)
        record_outcome(client, gone, "gone", note)
    print(f"{counted(len(here), 'mail', 'mails')} {'would be ' * dry_run}{verb}.")
    if gone:
        say(f"{counted(len(gone), 'mail has', 'mails have')} left the hold queue already.")
    if len(missing) > len(gone):
        say(f"Not in this host's hold queue: {len(missing) - len(gone):,}. Run this on the others too.")
    for why, count in Counter(each["stays_because"] for each in staying).items():
        say(f"{counted(count, 'mail stays', 'mails stay')} held, because {why}.")
    if staying:
        raise InputError(
            "look at that mail with `mailflock held-mail`; then name the queue ids of the good mail,"
            " or add --force to release all"
        )


def _queue_ids_in(names: list[str]) -> set[str]:
    return {name.strip().rstrip("!") for name in names if not split_id(name.strip())}


def _held_named(client: Client, names: list[str], stream: str | None, account: str | None) -> Iterator[Any]:
    queue_ids = _queue_ids_in(names)
    for batch in filter(split_id, map(str.strip, names)):
        yield from client.items("held", "mails", batch_id=batch, user=account)
    if queue_ids or not names:
        found = list(client.items("held", "mails", stream=stream, user=account))
        if unknown := queue_ids - {each["queue_id"] for each in found}:
            raise NotFoundError(f"no held mail has the queue id {min(unknown)!r}")
        yield from (each for each in found if not names or each["queue_id"] in queue_ids)


def _is_queued(queue: dict[str, float], held: Any) -> bool:
    arrived = queue.get(held["queue_id"], 0) if SAFE_QUEUE_ID.fullmatch(held["queue_id"]) else 0
    return abs(datetime.fromisoformat(held["held_at"]).timestamp() - arrived) < _SAME_MAIL_SECONDS


def record_outcome(client: Client, mails: list[Any], outcome: str, note: str) -> None:
    """Tells the service what has become of held mails, which takes them off its list."""
    for stream in {each["stream"] for each in mails}:
        ids = [each["held_id"] for each in mails if each["stream"] == stream]
        for at in range(0, len(ids), MOST_AT_ONCE):
            body = {"held_ids": ids[at : at + MOST_AT_ONCE], "outcome": outcome, "note": note}
            client.ask("POST", "held", "outcomes", body=body, stream=stream)


def _show(mails: list[Any]) -> None:
    rows = [
        (
            *(m["queue_id"], minute(m["held_at"]), m["batch_id"], m["reason"], m["sender"]),
            *(_first_few(m["recipients"], m["more_recipients"]), m["subject"]),
        )
        for m in mails
    ]
    print_rows(
        ("Queue id", "Held (UTC)", "Batch", "Reason", "From", "To", "Subject"), rows, "No mail is held."
    )


def _first_few(recipients: list[str], unlisted: int) -> str:
    more = len(recipients[3:]) + unlisted
    return ", ".join(recipients[:3]) + (f" and {more:,} more" if more else "")
