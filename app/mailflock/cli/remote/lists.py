"""`mailflock batches`, `search`, `trace`, `alerts`, `audit` and `queue-ids`."""

from typing import Annotated, Any

import typer

from mailflock.cli.remote.client import AnyStream, BatchId, Client, Limit, StreamName, Url
from mailflock.cli.remote.period import Since, Until, period_of
from mailflock.cli.terminal import Config, minute, print_rows, say
from mailflock.display import counted, inert
from mailflock.errors import InputError
from mailflock.settings import DEFAULT_STREAM
from mailflock.store.sort_keys import Sort

Recipient = Annotated[str | None, typer.Option(metavar="ADDRESS", help="It was sent there.")]
Sender = Annotated[str | None, typer.Option(metavar="TEXT", help="Its sender's address, domain or name.")]


def batches(
    sort: Annotated[Sort, typer.Option(help="Highest first.")] = "size",
    subject: Annotated[
        str, typer.Option(metavar="TEXT", help="Part of the subject.", show_default=False)
    ] = "",
    sender: Annotated[str, typer.Option(metavar="TEXT", help="Part of the sender.", show_default=False)] = "",
    since: Since = "",
    until: Until = "",
    stream: StreamName = DEFAULT_STREAM,
    limit: Limit = 20,
    url: Url = None,
    config: Config = None,
) -> None:
    """List batches."""
    found = Client(config, url).items(
        "batches",
        limit=limit,
        sort=sort,
        subject=subject,
        sender=sender,
        stream=stream,
        **period_of(since, until),
    )
    rows = [
        (
            b["batch_id"],
            b["size"],
            b["last_hour"],
            b["senders"],
            minute(b["last_seen"]),
            _action(b["verdict"]),
            b["subject"],
        )
        for b in found
    ]
    print_rows(
        ("Batch", "Mails", "Last hour", "Senders", "Last (UTC)", "Verdict", "Subject"), rows, "No batches."
    )


def search(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[TEXT]...", help="Words of the subject or sender, an address, domain, hash or id."
        ),
    ] = None,
    link_domain: Annotated[str | None, typer.Option(metavar="DOMAIN", help="It links there.")] = None,
    recipient: Recipient = None,
    sender: Sender = None,
    since: Since = "",
    until: Until = "",
    batch: Annotated[str | None, typer.Option(metavar="BATCH", help="It is in this batch.")] = None,
    stream: AnyStream = None,
    limit: Limit = 20,
    url: Url = None,
    config: Config = None,
) -> None:
    """Find mails, the latest first."""
    if not (words or link_domain or recipient or sender or since or until):
        raise InputError("say what to search for: some text, --link-domain, --recipient, --sender or --since")
    client = Client(config, url)
    query = {
        "q": " ".join(words or ()),
        "link_domain": link_domain,
        "recipient": recipient,
        "sender": sender,
        "batch_id": batch,
        **period_of(since, until),
    }
    rows = [
        (minute(m["received_at"]), m["mail_id"], m["batch_id"], m["action"], m["sender"], m["subject"])
        for m in client.items("mails", limit=limit, stream=stream, **query)
    ]
    print_rows(
        ("Time (UTC)", "Mail", "Batch", "Action", "From", "Subject"), rows, "No mail in the window matches."
    )
    if len(rows) == limit:
        found = client.ask("GET", "mails", limit=1, stream=stream, **query).json()
        say(f"The latest {limit:,} of {'' if found['total_is_exact'] else 'about '}{found['total']:,}.")


def trace(
    recipient: Recipient = None,
    sender: Sender = None,
    subject: Annotated[str | None, typer.Option(metavar="TEXT", help="Some of its words.")] = None,
    since: Since = "",
    until: Until = "",
    stream: AnyStream = None,
    limit: Limit = 20,
    url: Url = None,
    config: Config = None,
) -> None:
    """Say what happened to someone's mail, and why."""
    if not (recipient or sender or subject):
        raise InputError("say whose mail to trace: give --recipient, --sender or --subject")
    client = Client(config, url)
    query = {"recipient": recipient, "sender": sender, "subject": subject, **period_of(since, until)}
    mails = list(client.items("trace", limit=limit + 1, stream=stream, **query))
    for mail in mails[:limit]:
        to = ", ".join(mail["recipients"][:3]) + " and others" * bool(mail["recipients"][3:])
        queued = " on ".join(filter(None, (mail["queue_id"], mail["server"]))) if mail["queue_id"] else ""
        print(inert(f"{minute(mail['received_at'])} UTC  {mail['subject']}"))
        print(
            inert(
                f"  From {mail['sender'] or 'nobody'} to {to or 'nobody'}{queued and '; queue id '}{queued}"
            )
        )
        print(inert(f"  {mail['story']}"))
    if mails[limit:]:
        say(f"These are the latest {limit:,}. For more, raise --limit, or give --until.")
    elif not mails:
        say("No such mail is known. If it was refused before it was checked, it is in the mail server's log.")
        for name, oldest in client.ask("GET", "trace", stream=stream, **query).json()["oldest_mail"].items():
            say(f"Before {minute(oldest)} UTC, the stream {name} knows only the mail that was held.")


def alerts(
    since: Since = "", until: Until = "", limit: Limit = 20, url: Url = None, config: Config = None
) -> None:
    """List senders with too many recipients, verdicts that rules gave, and extended or disputed ones."""
    shown = ("user", "client_address", "recipients", "batch_id", "subject", "detail", "standing")
    rows = [
        (
            minute(a["raised_at"]),
            f"rule {a['rule']}" if a["kind"] == "rule" else a["kind"],
            *(a[name] for name in shown),
        )
        for a in Client(config, url).items("alerts", limit=limit, **period_of(since, until))
    ]
    headings = ("Time (UTC)", "Kind", "Account", "Client", "Recipients", "Batch", "Subject", "Detail", "Now")
    print_rows(headings, rows, "No alerts.")


def audit(
    batch: Annotated[str | None, typer.Argument(metavar="[BATCH]", help="Only this batch.")] = None,
    since: Since = "",
    until: Until = "",
    stream: StreamName = DEFAULT_STREAM,
    limit: Limit = 20,
    url: Url = None,
    config: Config = None,
) -> None:
    """List who gave which verdict or made which correction."""
    rows = [
        (minute(e["time"]), e["batch_id"] or e["user"], e["event"], _change(e), e["by"], e["note"])
        for e in Client(config, url).items(
            "audit", limit=limit, stream=stream, batch_id=batch, **period_of(since, until)
        )
    ]
    print_rows(
        ("Time (UTC)", "Batch or account", "Event", "Change", "By", "Note"), rows, "The audit trail is empty."
    )


def queue_ids(
    batch: BatchId,
    spared: Annotated[bool, typer.Option("--spared", help="Also exempt mail, and weak matches.")] = False,
    server: Annotated[str | None, typer.Option(metavar="NAME", help="Only this mail server's.")] = None,
    url: Url = None,
    config: Config = None,
) -> None:
    """Print the queue ids of a batch's mails, for `postsuper -h -` and the like."""
    print(
        Client(config, url).ask("GET", "batches", batch, "queue-ids", spared=spared, server=server).text,
        end="",
    )


def _action(verdict: Any) -> str:
    return verdict["action"] if verdict else ""


def _change(entry: Any) -> str:
    if entry["event"] in ("extended", "cleared"):
        how = "reaches more mail" if entry["event"] == "extended" else "spares mail reported as not spam"
        return f"{_action(entry['after'])} {how}"
    if entry["before"] or entry["after"]:
        return f"{_action(entry['before']) or 'none'} -> {_action(entry['after']) or 'none'}"
    return counted(entry["mails"], "mail", "mails") if entry["mails"] else entry["other_batch_id"] or ""
