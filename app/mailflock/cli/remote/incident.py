"""`mailflock recipients` and `incident`."""

import json
from typing import Annotated

import typer

from mailflock.cli.remote.client import BatchId, Client, Url
from mailflock.cli.terminal import Config, minute, print_rows
from mailflock.display import counted, inert
from mailflock.engine.evidence import Evidence

_LISTS = ("recipients", "senders", "accounts", "client_addresses", "subjects", "link_domains", "file_hashes")
_COUNTS = ("delivered", "held", "deleted", "refused")
_LISTED = 20


def recipients(
    batch: BatchId,
    stopped: Annotated[bool, typer.Option("--stopped", help="Also mail that was held or refused.")] = False,
    url: Url = None,
    config: Config = None,
) -> None:
    """List who got a batch, and when."""
    found = Client(config, url).items("batches", batch, "recipients", stopped=stopped)
    rows = [(minute(each["received_at"]), each["recipient"], each["fate"], each["mail_id"]) for each in found]
    print_rows(
        ("Time (UTC)", "Recipient", "Fate", "Mail"), rows, "Nobody got a mail that is still in the window."
    )


def incident(
    batch: BatchId,
    as_json: Annotated[bool, typer.Option("--json", help="All of it, for other programs.")] = False,
    url: Url = None,
    config: Config = None,
) -> None:
    """Report on a batch: when it came, who got it, where it came from, and what was done."""
    found = Client(config, url).ask("GET", "batches", batch, "incident").json()
    if as_json:
        print(json.dumps(found, indent=2))
        return
    facts = found["batch"]
    print(f"{facts['batch_id']}: {inert(facts['subject'])}")
    print(f"Seen from {minute(found['first_seen'])} to {minute(found['last_seen'])} UTC")
    print(Evidence(**facts["evidence"]).in_words(facts["size"]))
    print(
        f"{counted(found['counted'], 'mail', 'mails')}:",
        ", ".join(f"{found[name]:,} {name}" for name in _COUNTS),
    )
    print(
        f"Of the delivered, {found['released']:,} had been held, and {found['recalled']:,} recalled,"
        f" with {counted(found['recalled_copies'], 'copy', 'copies')} in Junk"
    )
    if (uncounted := facts["size"] - found["counted"]) > 0:
        print(f"Not counted: {uncounted:,} more that have left the window")
    for other in found["related"]:
        print(
            f"The same campaign has a report of its own in the stream {other['stream']}: {other['batch_id']}"
        )
    for name in (name for name in _LISTS if found[name]["distinct"]):
        print(f"\n{name.replace('_', ' ').capitalize()} ({found[name]['distinct']:,})")
        for text, count in list(found[name]["mails"].items())[:_LISTED]:
            print(f"{count:6}  {inert(text)}")
