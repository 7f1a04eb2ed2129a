"""Finds and moves mail with doveadm. Nothing that a mail says goes into a command."""

import json
import re
import shlex
from contextlib import suppress
from typing import NamedTuple

from mailflock.cli.programs.running import CommandError, output_of

# A recipient is the sender's choice, and doveadm takes * and ? for wildcards.
_LOGIN = re.compile(r"\w[\w.'=-]*(@[\w.-]+)?")
_FIELDS = "user mailbox mailbox-guid uid guid date.received.unixtime hdr.message-id"


class Stored(NamedTuple):
    """One copy in a mailbox."""

    user: str
    mailbox: str
    mailbox_guid: str
    uid: str
    guid: str
    received: str
    message_id: str

    @property
    def query(self) -> list[str]:
        return ["mailbox-guid", self.mailbox_guid, "uid", self.uid]


def is_login(name: str) -> bool:
    return bool(_LOGIN.fullmatch(name))


class Doveadm:
    def __init__(self, command: str) -> None:
        self._command = shlex.split(command)

    def received_since(self, user: str | None, time: float) -> list[Stored]:
        """Returns the copies that this user received since then, or that all did if none is named."""
        return self._found(user, "since", str(int(time)))

    def with_guid(self, user: str, mailbox: str, guid: str) -> list[Stored]:
        return [
            each for each in self._found(user, "mailbox", mailbox, "guid", guid) if each.mailbox == mailbox
        ]

    def raw(self, copy: Stored) -> bytes:
        return self._run("-f", "pager", "fetch", "-u", copy.user, "text", *copy.query).removeprefix(
            b"text:\n"
        )

    def move(self, copy: Stored, mailbox: str) -> None:
        move = ("move", "-u", copy.user, "--", mailbox, *copy.query)
        with suppress(CommandError):
            self._run(*move)
            return
        with suppress(CommandError):  # The second move says what is wrong.
            self._run("mailbox", "create", "-s", "-u", copy.user, "--", mailbox)
        self._run(*move)

    def _found(self, user: str | None, *query: str) -> list[Stored]:
        found = self._run("-f", "json", "fetch", *(("-u", user) if user else ("-A",)), _FIELDS, *query)
        rows = json.loads(found.decode(errors="replace") or "[]", strict=False)
        return [Stored(*(row[name] for name in _FIELDS.split())) for row in rows]

    def _run(self, *arguments: str) -> bytes:
        return output_of([*self._command, *arguments])
