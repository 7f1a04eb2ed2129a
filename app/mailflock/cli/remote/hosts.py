"""`mailflock reload` and `mailflock hosts`."""

from contextlib import suppress

from mailflock.cli.remote.client import Client, Url
from mailflock.cli.terminal import Config, print_rows, say
from mailflock.errors import InputError, MailflockError


def reload(url: Url = None, config: Config = None) -> None:
    """Make the service read its settings again, without a restart. A bad file changes nothing."""
    try:
        client = Client(config, url)
    except InputError as error:
        raise InputError(f"the settings were not reloaded, and stay as they were: {error}") from error
    done = client.ask("POST", "reload").json()
    print(f"Reloaded {done['host']}. Changed: {', '.join(done['changed']) or 'nothing'}.")
    if done["need_restart"]:
        say(f"These change only when you restart the service: {', '.join(done['need_restart'])}.")
    # The reload stands, even if the store is down or it has ended this token.
    with suppress(MailflockError):
        for each in client.ask("GET", "hosts").json()["items"]:
            if each["differs_in"]:
                say(f"{each['name']} differs in: {', '.join(each['differs_in'])}. Reload it too.")


def hosts(url: Url = None, config: Config = None) -> None:
    """List the hosts that share the store, with the settings in which each differs from the first."""
    items = Client(config, url).ask("GET", "hosts").json()["items"]
    rows = [(each["name"], ", ".join(each["differs_in"]) or "nothing") for each in items]
    print_rows(("Host", "Differs in"), rows, "")
