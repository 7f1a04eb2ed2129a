"""Finds and moves mail with doveadm, of Dovecot 2.3 or 2.4. No text of a mail goes into a command."""

import json
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from mailflock.cli.programs.running import CommandError, output_of

_FIELDS = "user mailbox mailbox-guid guid date.received.unixtime hdr.message-id uid"
# A search covers only the user's own folders, unless it names a folder's guid. No folder has this one.
_IN_ANY_NAMESPACE = ("not", "mailbox-guid", "0" * 32)
_NO_SUCH_FOLDER = 68
_LAST_UID = 2**32 - 1
# Dovecot knows accounts such as root and www-data, but keeps no mail for them.
_SYSTEM_ACCOUNT = re.compile(r"users with UID \d+ not permitted|userdb returned 0 as uid")
_NAMESPACE = re.compile(r"^namespace .*?^}", re.MULTILINE | re.DOTALL)
_PREFIX = re.compile(r'^  prefix = "?(.*?)"?$', re.MULTILINE)
_JUNK_FOLDER = re.compile(r'^  mailbox "?(.*?)"? {\n(?:    .*\n)*?    special_use = .*\\Junk', re.MULTILINE)

_Row = dict[str, str]


class NoMailboxError(CommandError):
    """Dovecot keeps no mail for this login."""


class Stored(NamedTuple):
    """One copy in a folder."""

    user: str
    mailbox: str
    mailbox_guid: str
    guid: str
    received: str
    message_id: str
    uids: tuple[str, ...]
    """There are several if the user has copied the mail into the folder that it was in."""

    @property
    def place(self) -> tuple[str, str]:
        """Returns what stays the same if a folder has a second name, or is shared with another user."""
        return self.mailbox_guid, self.guid

    @property
    def query(self) -> list[str]:
        # Without the name, doveadm opens every folder to find the guid, and fails if any is broken.
        return ["mailbox", self.mailbox, "mailbox-guid", self.mailbox_guid, "uid", ",".join(self.uids)]


class Search(NamedTuple):
    copies: list[Stored]
    failure: CommandError | None
    """Says why some folders could not be read. The copies are those of the others."""


class Doveadm:
    def __init__(self, command: str) -> None:
        self._command = shlex.split(command)

    def users(self) -> list[str]:
        return output_of([*self._command, "user", "*"]).decode(errors="replace").splitlines()

    def received_since(self, user: str, time: float, is_wanted: Callable[[Stored], bool]) -> Search:
        """Looks in all folders that the user can read, also public and shared ones."""
        return self._search(user, is_wanted, "since", str(int(time)), *_IN_ANY_NAMESPACE)

    def unscanned_since(self, user: str, time: float) -> Search:
        """Finds the mail in the user's own folders that was delivered without mailflock's header."""
        query = ("header", "Received", "", "not", "header", "X-Mailflock-Batch", "")
        return self._search(user, lambda _: True, "since", str(int(time)), *query)

    def with_guid(self, user: str, mailbox: str, guid: str) -> Search:
        # doveadm takes *, % and ? in a folder's name for wildcards.
        return self._search(user, lambda copy: copy.mailbox == mailbox, "mailbox", mailbox, "guid", guid)

    def is_own(self, copy: Stored) -> bool:
        """Says whether the copy is in a folder of its user's own, and not in a public or shared one."""
        rows, _ = self._rows("fetch", copy.user, "mailbox mailbox-guid", "since", str(int(copy.received) - 1))
        return {"mailbox": copy.mailbox, "mailbox-guid": copy.mailbox_guid} in rows

    def raw(self, copy: Stored) -> bytes:
        query = copy._replace(uids=copy.uids[:1]).query
        return self._run_for("-f pager fetch", copy.user, "text", *query).removeprefix(b"text:\n")

    def junk_of(self, user: str) -> str:
        """Returns the user's folder with the special use \\Junk, or else the name for a new one."""
        prefix, configured = self._inbox_namespace
        existing = [row["mailbox"] for row in self._rows("mailbox list", user)[0]]
        # The user database can give a user another folder than the configuration does, so Dovecot is asked.
        # A site may list many names for it, of which those that the user has go first.
        likely = sorted(configured, key=lambda name: name not in existing)
        for name in dict.fromkeys(likely + existing):
            rows, _ = self._rows("mailbox metadata get", user, name, "/private/specialuse")
            if any("\\Junk" in row["value"].split() for row in rows):
                return name
        return f"{prefix}Junk"

    def move(self, copy: Stored, mailbox: str) -> None:
        """Moves a copy, and makes the folder if it is missing."""
        user = copy.user
        try:
            target = self._status(user, mailbox)
        except CommandError as error:
            if error.status != _NO_SUCH_FOLDER:
                raise
            self._run_for("mailbox create -s", user, mailbox)
            target = self._status(user, mailbox)
        self._run_for("move", user, mailbox, *copy.query)
        # From a folder that is read-only, doveadm only copies, and says nothing. The new copy is taken back.
        if len(self._run_for("search", user, *copy.query).splitlines()) == len(copy.uids):
            uids = (f"{target['uidnext']}:{_LAST_UID}",)
            new = copy._replace(mailbox=mailbox, mailbox_guid=target["guid"], uids=uids)
            self._run_for("expunge", user, *new.query, "guid", copy.guid)
            raise CommandError(f"{user} may not take mail out of {copy.mailbox}", os.EX_NOPERM)

    @cached_property
    def _inbox_namespace(self) -> tuple[str, list[str]]:
        """Returns its prefix, and the whole names of the folders that the configuration marks as \\Junk."""
        config = output_of([*self._command, "config", "namespace"]).decode(errors="replace")
        inbox = next((each for each in _NAMESPACE.findall(config) if "\n  inbox = yes" in each), "")
        prefix = "".join(_PREFIX.findall(inbox))
        return prefix, [prefix + name for name in _JUNK_FOLDER.findall(inbox)]

    def _search(self, user: str, is_wanted: Callable[[Stored], bool], *query: str) -> Search:
        rows, failure = self._rows("fetch", user, _FIELDS, *query)
        uids = defaultdict(list)
        for row in rows:
            *fields, uid = (row[name] for name in _FIELDS.split())
            uids[Stored._make((*fields, ()))].append(uid)
        copies = [copy._replace(uids=tuple(each)) for copy, each in uids.items() if is_wanted(copy)]
        # A virtual folder shows a copy once more, with the name of the real folder but with its own guid.
        # Moving that too would double the mail.
        real = {}
        for name in {copy.mailbox for copy in copies}:
            try:
                real[name] = self._status(user, name)["guid"]
            except CommandError as error:
                failure = failure or error
        return Search([copy for copy in copies if copy.mailbox_guid == real.get(copy.mailbox)], failure)

    def _status(self, user: str, mailbox: str) -> _Row:
        """Returns a folder's guid and uidnext."""
        rows, failure = self._rows("mailbox status", user, "guid uidnext", mailbox)
        if status := next((row for row in rows if row["mailbox"] == mailbox), None):
            return status
        raise failure or CommandError(f"{user} has no folder {mailbox}", _NO_SUCH_FOLDER)

    def _rows(self, command: str, user: str, *arguments: str) -> tuple[list[_Row], CommandError | None]:
        """Returns doveadm's rows and any failure, as it goes on past a folder that it cannot read."""
        try:
            # Of a home that it cannot enter, it lists no folders, and exits with 0.
            output, failure = (
                self._run_for(f"-f json {command}", user, *arguments, error_mark=b"Error: "),
                None,
            )
        except CommandError as error:
            if error.status is None or isinstance(error, NoMailboxError):
                raise
            output, failure = error.output, None if error.status == _NO_SUCH_FOLDER else error
        try:
            return json.loads(output.decode(errors="replace") or "[]", strict=False), failure
        except ValueError as error:
            raise failure or CommandError("doveadm did not answer in JSON", os.EX_PROTOCOL) from error

    def _run_for(self, command: str, user: str, *arguments: str, error_mark: bytes = b"") -> bytes:
        # Users name their folders, so a name must never be read as an option.
        whole = [*self._command, *command.split(), "-u", user, "--", *arguments]
        try:
            return output_of(whole, error_mark=error_mark)
        except CommandError as error:
            if error.status == os.EX_NOUSER or _SYSTEM_ACCOUNT.search(str(error)):
                raise NoMailboxError(str(error), error.status) from error
            raise
