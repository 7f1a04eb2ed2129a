"""`mailflock common`."""

from typing import Annotated, Any, Literal

import typer

from mailflock.cli.remote.client import Client, Limit, StreamName, Url
from mailflock.cli.terminal import Config, print_rows
from mailflock.settings import DEFAULT_STREAM

app = typer.Typer(
    name="common",
    help="Banners, footers and other blocks that are no evidence of a batch.",
    no_args_is_help=True,
)

BlockId = Annotated[str, typer.Argument(metavar="BLOCK", help="A block's id.")]


@app.command("list")
def list_all(
    stream: StreamName = DEFAULT_STREAM, limit: Limit = 1000, url: Url = None, config: Config = None
) -> None:
    """List the blocks that were learned, added or struck."""
    _show(*Client(config, url).items("common-blocks", limit=limit, stream=stream))


@app.command()
def add(
    text: Annotated[str, typer.Argument(help="A paragraph, a subject tag or a link's domain.")],
    kind: Annotated[
        Literal["text", "subject_tag", "link_domain"], typer.Option(help="Which of these it is.")
    ] = "text",
    stream: StreamName = DEFAULT_STREAM,
    url: Url = None,
    config: Config = None,
) -> None:
    """Make a block common, without waiting for the stream to learn it."""
    body = {"kind": kind, "text": text}
    _show(Client(config, url).ask("POST", "common-blocks", body=body, stream=stream).json())


@app.command()
def strike(block: BlockId, url: Url = None, config: Config = None) -> None:
    """Count a block as a mail's own content again, and never learn it."""
    _show(Client(config, url).ask("POST", "common-blocks", block, "strike").json())


@app.command()
def forget(block: BlockId, url: Url = None, config: Config = None) -> None:
    """Take a block off the list. The stream may learn it again."""
    Client(config, url).ask("DELETE", "common-blocks", block)


def _show(*blocks: Any) -> None:
    rows = [[each[name] for name in ("block_id", "kind", "state", "last_seen", "text")] for each in blocks]
    print_rows(("Block", "Kind", "State", "Last seen", "Text"), rows, "No common blocks.")
