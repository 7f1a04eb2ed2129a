"""`mailflock account`."""

from typing import Annotated, Literal

import typer

from mailflock.cli.remote.client import AnyStream, Client, Expiry, Note, Url
from mailflock.cli.remote.verdict import show_verdict, wanted_verdict
from mailflock.cli.terminal import Config, minute, print_rows

app = typer.Typer(name="account", help="Hold or reject all mail of one account.", no_args_is_help=True)

User = Annotated[str, typer.Argument(metavar="USER", help="The login, as an alert names it.")]


@app.command("set")
def give(
    user: User,
    action: Annotated[Literal["hold", "defer", "reject"], typer.Argument(case_sensitive=False)],
    note: Note = "",
    expires_in: Expiry = None,
    stream: AnyStream = None,
    url: Url = None,
    config: Config = None,
) -> None:
    """Give an account a verdict. It applies to the account's next mail."""
    body = wanted_verdict(action, note, expires_in)
    show_verdict(
        user, Client(config, url).ask("PUT", "accounts", user, "verdict", body=body, stream=stream).json()
    )


@app.command()
def lift(
    user: User, note: Note = "", stream: AnyStream = None, url: Url = None, config: Config = None
) -> None:
    """Let the account send again. Mail that is held stays held."""
    Client(config, url).ask("DELETE", "accounts", user, "verdict", note=note, stream=stream)
    show_verdict(user, None)


@app.command("list")
def list_all(url: Url = None, config: Config = None) -> None:
    """List the accounts that have a verdict."""
    rows = [
        (a["user"], a["action"], minute(a["given_at"]), minute(a["expires_at"]) or "never", a["note"])
        for a in Client(config, url).ask("GET", "accounts").json()["items"]
    ]
    print_rows(("Account", "Verdict", "Given (UTC)", "Expires", "Note"), rows, "No account has a verdict.")
