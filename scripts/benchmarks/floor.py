"""What a mail costs in the libraries alone. No tuning of mailflock's own code can go below that."""

import io
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import turbohtml
import webencodings
from fast_mail_parser import ParseError, parse_email_tree, walk
from PIL import Image
from starlette.types import Receive, Scope, Send

from benchmarks import servers
from benchmarks.clients import CLIENTS, Route
from benchmarks.network import free_port


def parsing_ms(mails: Sequence[bytes]) -> float:
    """Returns the CPU time a mail to take it apart, decode its texts and pictures, and render its HTML."""
    start = time.process_time()
    for raw in mails:
        with suppress(ParseError, OSError, ValueError):
            for part in walk(parse_email_tree(raw.partition(b"\n")[2] if raw.startswith(b"From ") else raw)):
                if part.content:
                    _decode(part.content_type, part.content)
    return (time.process_time() - start) * 1000 / len(mails)


def _decode(content_type: str, content: bytes) -> None:
    if content_type.startswith("image/"):
        with Image.open(io.BytesIO(content)) as picture:
            picture.draft("L", (32, 32))
            picture.load()
    elif content_type.startswith("text/"):
        text = webencodings.decode(content, "latin1")[0]
        if content_type == "text/html":
            document = turbohtml.parse(text, positions=False)
            list(document.links())
            document.to_text()


def serving_ms(mails: Sequence[bytes]) -> float:
    """Returns the CPU time a post of an HTTP server that only takes the body and answers."""
    port = free_port()
    options = [
        "--app-dir",
        str(Path(__file__).parents[1]),
        "--port",
        str(port),
        "--no-access-log",
        "--lifespan",
        "off",
    ]
    with servers.running([sys.executable, "-m", "uvicorn", f"{__name__}:_answer", *options], port) as process:
        server = servers.Server(process, port)
        before = server.cpu_seconds()
        Route(port, "/").post_all(mails, CLIENTS)
        return (server.cpu_seconds() - before) * 1000 / len(mails)


async def _answer(_: Scope, receive: Receive, send: Send) -> None:
    while (await receive()).get("more_body"):
        pass
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"2")]})
    await send({"type": "http.response.body", "body": b"{}"})
