"""`mailflock explain` and `template`."""

from typing import Annotated, Any

import typer

from mailflock.cli.remote.client import BatchId, Client, StreamName, Url
from mailflock.cli.terminal import Config
from mailflock.display import counted, inert
from mailflock.engine.ids import split_id
from mailflock.engine.member import bare, message_id_in
from mailflock.errors import NotFoundError
from mailflock.reading.digests import concealed
from mailflock.settings import DEFAULT_STREAM

_MAX_EXAMPLE_CHARS = 60


def explain(
    mail: Annotated[str, typer.Argument(metavar="MAIL", help="A mail's id, queue id or Message-ID.")],
    stream: StreamName = DEFAULT_STREAM,
    url: Url = None,
    config: Config = None,
) -> None:
    """Say why a mail is in its batch."""
    client = Client(config, url)
    facts = mails_named(client, mail, stream)[-1]
    found = client.ask("GET", "mails", facts["mail_id"], "explanation").json()
    print(f"Mail    {facts['mail_id']}  {inert(facts['subject'])}")
    print(f"Batch   {facts['batch_id']}\nAction  {facts['action']} ({facts['reason']})\n\n{found['summary']}")
    print(inert(" ".join(filter(None, (found["why_action"], found["spared"])))))
    print(f"Its sender was {found['sender_standing']}.")
    for heading, each in (("Its batch", found["batch"]), ("Runner-up", found["runner_up"])):
        if each:
            size = counted(each["batch_size"], "mail", "mails")
            print(f"\n{heading}: {each['batch_id']}, {size}")
            print(f"Batch score {each['batch_score']:+.2f} today, against its typical mails; above 0 joins")
            label = "It matched" if each["mail_id"] == found["matched_mail_id"] else "Nearest there"
            print(f"{label}: {each['mail_id']}  {inert(each['subject'])}")
            print(f"Pair score {each['score']:+.2f}, against that mail alone, is the sum of these weights:")
            print_evidence(each["evidence"], each["score"])


def mails_named(client: Client, name: str, stream: str) -> Any:
    """Returns the mails that have exactly this id, queue id or Message-ID, in order of arrival."""
    if split_id(name):
        return [client.ask("GET", "mails", name).json()]
    queue_id, message_id = bare(name), message_id_in(name)
    # A search also finds the name in subjects and addresses. The brackets keep it from trimming the name.
    found = list(client.items("mails", q=f"<{message_id}>", stream=stream))[::-1] if message_id else []
    queued = [each for each in found if queue_id in (each["queue_id"], each["former_queue_id"])]
    named = [each for each in found if each["message_id"] in (message_id, concealed(message_id))]
    if queued or named:
        return queued or named
    raise NotFoundError(f"the stream {stream!r} has no mail with the id, queue id or Message-ID {name!r}")


def template(batch: BatchId, url: Url = None, config: Config = None) -> None:
    """Show a batch's fixed text, and the slots in which its mails differ."""
    found = Client(config, url).ask("GET", "batches", batch, "template").json()
    slots: list[list[str]] = []

    def marked(pieces: Any) -> str:
        text = ""
        for piece in pieces:
            if piece["text"] is None:
                slots.append(piece["examples"])
            text += piece["text"] or f"{{{len(slots)}}}"
        return "\n".join(map(inert, text.split("\n")))

    print(f"Subject: {marked(found['subject']) or '(none)'}\n")
    if found["text"]:
        print(marked(found["text"]) + " …" * found["is_cut"])
        print(f"\nFrom the text of {counted(found['samples'], 'mail', 'mails')}.")
    elif found["samples"]:
        print("These mails have no text of their own, such as when they are only a picture or a file.")
    else:
        print("No text is kept of this batch. If the service keeps excerpts, it fills from the next mails.")
    for number, examples in enumerate(slots, 1):
        print(f"{{{number}}}", " | ".join(map(_shortened, examples)))


def print_evidence(evidence: list[dict[str, Any]], score: float) -> None:
    width = max(len(each["part"]) for each in evidence)
    for each in evidence:
        print(f"{each['weight']:+8.2f}  {each['part']:{width}}  {inert(each['finding'])}")
    print(f"{score:+8.2f}  Score")


def _shortened(example: str) -> str:
    text = inert(" ".join(example.split())) or "(nothing)"
    return text if len(text) <= _MAX_EXAMPLE_CHARS else text[: _MAX_EXAMPLE_CHARS - 1] + "…"
