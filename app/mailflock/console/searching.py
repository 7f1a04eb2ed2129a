"""Making sense of what is typed or pasted into the one search box."""

import re
from collections.abc import Sequence

from mailflock.window.batch import LoadedBatch
from mailflock.window.ids import public_id, split_id
from mailflock.window.member import Member, bare
from mailflock.window.queries import find_mails, texts_with
from mailflock.window.records.aliases import find_batch
from mailflock.window.stream import Stream

# What comes along when an id or address is copied from a header or a log line.
_LABEL = re.compile(r"(?:x-mailflock-batch|message-id|subject|from|batch|mail)(?::\s*|=)", re.IGNORECASE)
_BRACKETED = re.compile(r"<([^<>\s]+@[^<>\s]+)>")
_HOST = re.compile(r"h(?:tt|xx)ps?://([^/?#:\s]+)", re.IGNORECASE)


def wanted_in(typed: str) -> str:
    text = " ".join(typed.split()).replace("[.]", ".")
    text = text[label.end() :] if (label := _LABEL.match(text)) else text
    if found := _BRACKETED.search(text) or _HOST.match(text):
        return found[1]
    return first if split_id(first := text.partition(";")[0]) else bare(text)


def page_of_id(streams: Sequence[Stream], text: str) -> str | None:
    """Where one of mailflock's own ids leads."""
    name, stored = split_id(text) or ("", b"")
    for stream in streams:
        if stream.name == name and stream.window.mails([stored]):
            return f"/mails/{public_id(name, stored)}"
        if stream.name == name and (loaded := find_batch(stream, stored)):
            return f"/batches/{public_id(name, loaded.batch.id)}"
    return None


def mails_with_id(streams: Sequence[Stream], text: str) -> dict[str, list[Member]]:
    """By stream, those whose Message-ID or queue id this is. Postfix logs a colon after a queue id."""
    queue_id = text.removesuffix(":") or text
    found = {
        each.name: find_mails(each.window, text, "") or find_mails(each.window, "", queue_id)
        for each in streams
    }
    return {name: members for name, members in found.items() if members}


def found_by(loaded: LoadedBatch, text: str) -> str:
    """What made a batch match, unless its row shows that anyway."""
    return "" if text.casefold() in loaded.subject.casefold() else next(texts_with(text, loaded), "")
