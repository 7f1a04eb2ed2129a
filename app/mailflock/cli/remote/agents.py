"""`mailflock agents`."""

from typing import Annotated, Any

import typer

from mailflock.cli.remote.client import Client, Url
from mailflock.cli.terminal import Config, minute, print_rows


def agents(
    batch: Annotated[
        str | None, typer.Argument(metavar="[BATCH]", help="Show what became of each of its mails instead.")
    ] = None,
    forget: Annotated[
        str | None, typer.Option(metavar="HOST", help="First drop the agent of a host that is gone.")
    ] = None,
    url: Url = None,
    config: Config = None,
) -> None:
    """List the mail hosts' agents, and say which are missing or failing."""
    client = Client(config, url)
    if forget:
        client.ask("DELETE", "agents", forget)
    if batch:
        columns = ("mail_id", "host", "task", "state", "by", "detail")
        work = [[each[name] for name in columns] for each in client.items("work", batch_id=batch)]
        print_rows(("Mail", "Host", "Task", "State", "By", "Detail"), work, "No host has had work on it.")
        return
    rows = [
        (
            *(each["host"], ", ".join(each["programs"]), minute(each["heard_at"]), each["open_work"]),
            _state_of(each),
        )
        for each in client.ask("GET", "agents").json()["items"]
    ]
    print_rows(("Host", "Works on", "Heard (UTC)", "To do", "State"), rows, "No agent has asked for work.")


def _state_of(agent: Any) -> str:
    if agent["missing"]:
        return "missing"
    return "ok" if agent["failure"] is None else f"failing: {agent['failure']}"
