"""Finding mails by what an operator has at hand: a mail's id, a queue id or a Message-ID."""

from typing import Any

from mailflock.cli.remote.client import Client
from mailflock.errors import InputError, NotFoundError
from mailflock.window.ids import split_id
from mailflock.window.member import bare, concealed, message_id_in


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


def member_ids(client: Client, names: list[str], batch: str) -> list[str]:
    """The id of the one mail in the batch that each name stands for."""
    # The batch may be named by an id that it had before a merge.
    facts = client.ask("GET", "batches", batch).json()
    batch, stream = facts["batch_id"], facts["stream"]
    return [name if split_id(name) else _member_id(client, name, batch, stream) for name in names]


def _member_id(client: Client, name: str, batch: str, stream: str) -> str:
    ids: list[str] = [
        each["mail_id"] for each in mails_named(client, name, stream) if each["batch_id"] == batch
    ]
    if not ids:
        raise InputError(f"the mail {name!r} is not in this batch")
    if len(ids) > 1:
        raise InputError(f"{name!r} names several mails of this batch; give their ids: {' '.join(ids)}")
    return ids[0]
