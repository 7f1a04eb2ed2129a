"""`mailflock held-mail` and `release`."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from mailflock.cli.agent.host import name_here, programs_here
from mailflock.cli.programs import postfix
from mailflock.cli.remote.client import MOST_AT_ONCE, AnyStream, Client, Limit, Note, Url
from mailflock.cli.remote.ordering import Outcome, carry_out, wait_for
from mailflock.cli.remote.period import Since, Until, period_of
from mailflock.cli.terminal import Config, minute, print_rows, say
from mailflock.display import counted
from mailflock.engine.ids import split_id
from mailflock.errors import InputError, NotFoundError
from mailflock.settings import Settings, load_settings

_ADVICE = (
    "look at that mail with `mailflock held-mail`; then name the queue ids of the good mail,"
    " or add --force to release all"
)
_NO_AGENT = "start `mailflock agent` on Postfix's host, or run this there as root"

Account = Annotated[str | None, typer.Option(metavar="USER", help="Only what this account sent.")]


def held_mail(
    batch: Annotated[str | None, typer.Argument(metavar="[BATCH]", help="Only this batch.")] = None,
    account: Account = None,
    since: Since = "",
    until: Until = "",
    stream: AnyStream = None,
    limit: Limit = 1000,
    url: Url = None,
    config: Config = None,
) -> None:
    """List the mails that are held."""
    query = {"stream": stream, "batch_id": batch, "user": account, **period_of(since, until)}
    _show(list(Client(config, url).items("held", "mails", limit=limit, **query)))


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
    """Release held mail from Postfix's queue, or delete it. Without agents, run this as root on its host."""
    if bool(names) == everything and not (account and not names):
        raise InputError("name batches or queue ids, or else give --all or --account")
    client, settings, task = Client(config, url), load_settings(config), "delete" if delete else "release"
    named = _held_named(client, names or [], stream, account)
    wanted, by_id = list({each["held_id"]: each for each in named}.values()), _queue_ids_in(names or [])
    doubted = [each for each in wanted if each["stays_because"] and each["queue_id"] not in by_id]
    staying = {each["held_id"]: each for each in doubted if not (force or delete)}
    wanted = [each for each in wanted if each["held_id"] not in staying]
    # No order is given for mail that is to stay, so nothing else would find that it has left.
    missing = [
        staying.pop(each["held_id"]) for each in _missing_here(client, list(staying.values()), settings)
    ]
    reasons, left = Counter(each["stays_because"] for each in staying.values()), [_ADVICE] * bool(staying)
    if dry_run:
        _show(wanted)
        print(f"{counted(len(wanted), 'mail', 'mails')} would be {task}d.")
    else:
        record_outcome(client, missing, "gone", note)
        outcome = _order(client, settings, task, wanted, note)
        print(f"{counted(len(outcome.mails('done')), 'mail', 'mails')} {task}d.")
        gone = outcome.mails("gone", "dropped") - outcome.mails("done", "failed", "waiting")
        if gone := gone | {each["mail_id"] for each in missing}:
            _say_where(gone, {each["mail_id"] for each in _held_named(client, [], stream, account)})
        reasons += outcome.staying
        left += outcome.say_what_is_left() + [_NO_AGENT] * any("no agent" in each for each in outcome.staying)
    for why, count in reasons.items():
        say(f"{counted(count, 'mail stays', 'mails stay')} held, because {why}.")
    if left or reasons:
        raise InputError("; ".join(left) or f"not all of the mail was {task}d")


def _missing_here(client: Client, mails: list[Any], settings: Settings) -> list[Any]:
    """Returns the mails that this host's Postfix held, and that are no longer in its hold queue."""
    named = [each for each in mails if each["server"]]
    if not named or "postfix" not in programs_here(settings):
        return []
    server = postfix.setting("myhostname").lower()
    agents, name = client.ask("GET", "agents").json()["items"], name_here(settings)
    if any(each["server"] == server and each["host"] != name for each in agents):
        return []  # Another host's Postfix has the same name, and may be the one that holds the mail.
    own = [each for each in named if each["server"].lower() == server]
    files = postfix.held_files([each["queue_id"] for each in own]) if own else {}
    return [each for each in own if each["queue_id"] not in files]


def _order(client: Client, settings: Settings, task: str, mails: list[Any], note: str) -> Outcome:
    if task == "release" and len(mails) == 1 and "postfix" not in programs_here(settings):
        # The help desk's token will do for this route.
        held_id, stream = mails[0]["held_id"], mails[0]["stream"]
        given = client.ask("POST", "held", "mails", held_id, "release", body={"note": note}, stream=stream)
        return Outcome(wait_for(client, given.json()["order_id"], [stream]), Counter())
    order = {"task": task, "force": True, "note": note}
    parts = [(stream, order | {"held_ids": ids}) for stream, ids in _in_parts(mails)]
    return carry_out(client, settings, "postfix", parts)


def _say_where(not_found: set[str], listed: set[str]) -> None:
    if gone := len(not_found - listed):
        say(f"{counted(gone, 'mail has', 'mails have')} left the hold queue already.")
    if elsewhere := len(not_found & listed):
        say(f"Not in the hold queues searched: {elsewhere:,}. Run this on the other hosts too.")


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


def _in_parts(mails: list[Any]) -> Iterator[tuple[str, list[str]]]:
    """Yields a stream, and as many ids of its held mails as one request takes."""
    for stream in {each["stream"] for each in mails}:
        ids = [each["held_id"] for each in mails if each["stream"] == stream]
        yield from ((stream, ids[at : at + MOST_AT_ONCE]) for at in range(0, len(ids), MOST_AT_ONCE))


def record_outcome(client: Client, mails: list[Any], outcome: str, note: str) -> None:
    """Tells the service what was done with held mails by hand, which takes them off its list."""
    for stream, ids in _in_parts(mails):
        body = {"held_ids": ids, "outcome": outcome, "note": note}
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
