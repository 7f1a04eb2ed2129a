"""`mailflock recall`. The service says what may move, and keeps the record. doveadm does the moving."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

import typer

from mailflock.cli.programs.dovecot import Doveadm, Stored, is_login
from mailflock.cli.programs.running import CommandError
from mailflock.cli.remote.client import BatchId, Client, Note, Url
from mailflock.cli.terminal import Config, print_rows, say
from mailflock.display import counted
from mailflock.engine.member import mailbox_of, message_id_in
from mailflock.errors import InputError, MailflockError

# How far the clock of Dovecot's host may be behind.
_CLOCK_SECONDS = 300
# One request records this many copies. Folder names can be long, and a request is limited to 64 KB.
_STEP = 20


def recall(
    batch: BatchId,
    yes: Annotated[
        bool, typer.Option("--yes", help="Move the mail. Without this, it is only listed.")
    ] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Move recalled mail back.")] = False,
    force: Annotated[bool, typer.Option("--force", help="With --undo, also mail that may be spam.")] = False,
    junk: Annotated[str, typer.Option(metavar="FOLDER", help="Where the mail goes.")] = "Junk",
    all_users: Annotated[
        bool, typer.Option("--all-users", help="Search every mailbox, for mail that went through aliases.")
    ] = False,
    doveadm: Annotated[str, typer.Option(metavar="COMMAND", help="With any options of its own.")] = "doveadm",
    note: Note = "",
    url: Url = None,
    config: Config = None,
) -> None:
    """Move a batch's delivered mail to Junk. Run this as root, on Dovecot's host."""
    run = _Recall(Client(config, url), Doveadm(doveadm), batch, note)
    found = run.recalled() if undo else run.delivered(junk, all_users=all_users)
    staying = Counter(why for copy, _ in found if (why := copy.get("stays_because")) and not force)
    found = [each for each in found if force or not each[0].get("stays_because")]
    rows = [(copy["user"], copy["mailbox"], copy["mail_id"]) for copy, _ in found]
    print_rows(("User", "Folder", "Mail"), rows, "There is nothing to move.")
    copies, where = counted(len(found), "copy", "copies"), "back" if undo else f"to {junk}"
    if found and not yes:
        print(f"This was a dry run. With --yes, it moves {copies} {where}.")
    elif found:
        try:
            run.move_back(found) if undo else run.move(found)
        finally:
            print(f"Moved {run.moved:,} of {copies} {where}.")
    for why, count in staying.items():
        say(f"{counted(count, 'copy stays', 'copies stay')} in Junk, because {why}.")
    if run.has_failed:
        raise MailflockError("doveadm failed for some users; run this again to finish")
    if staying:
        raise InputError(
            "split the good mail out and undo the new batch's recall, or add --force to move all back"
        )


class _Recall:
    def __init__(self, client: Client, doveadm: Doveadm, batch: str, note: str) -> None:
        self._client, self._doveadm, self._batch, self._note = client, doveadm, batch, note
        self.moved, self.has_failed = 0, False

    def delivered(self, junk: str, *, all_users: bool) -> list[tuple[Any, Stored]]:
        mails = list(self._client.items("batches", self._batch, "recallable"))
        by_user: dict[str | None, list[Any]] = defaultdict(list)
        for mail in mails:
            for user in [None] if all_users else dict.fromkeys(map(mailbox_of, mail["recipients"])):
                by_user[user].append(mail)
        found, strangers = dict[Stored, Any](), 0
        for user, theirs in by_user.items():
            try:
                if user is not None and not is_login(user):
                    raise CommandError("no login", os.EX_NOUSER)
                found |= {stored: mail for mail, stored in self._copies(user, theirs, junk)}
            except CommandError as error:
                strangers += error.status == os.EX_NOUSER
                self._note_failure(error)
        if strangers:
            say(f"Recipients with no mailbox here: {strangers:,}. For aliases, give --all-users.")
        return [
            (
                {
                    "mail_id": mail["mail_id"],
                    "user": s.user,
                    "guid": s.guid,
                    "mailbox": s.mailbox,
                    "junk": junk,
                },
                s,
            )
            for s, mail in found.items()
        ]

    def recalled(self) -> list[tuple[Any, Stored]]:
        found: dict[Stored, Any] = {}
        for copy in self._client.ask("GET", "batches", self._batch, "recalled").json()["items"]:
            try:
                there = (
                    self._doveadm.with_guid(copy["user"], copy["junk"], copy["guid"])
                    if is_login(copy["user"])
                    else []
                )
                found |= dict.fromkeys([each for each in there if each not in found][:1], copy)
            except CommandError as error:
                self._note_failure(error)
        return [(copy, stored) for stored, copy in found.items()]

    def move(self, found: list[tuple[Any, Stored]]) -> None:
        """Moves the copies to Junk. It records each first, so that whatever has moved can be moved back."""
        for at in range(0, len(found), _STEP):
            step = found[at : at + _STEP]
            self._record("recalled", [copy for copy, _ in step])
            self._record("restored", [copy for copy, stored in step if not self._move(stored, copy["junk"])])

    def move_back(self, found: list[tuple[Any, Stored]]) -> None:
        for at in range(0, len(found), _STEP):
            step = found[at : at + _STEP]
            self._record("restored", [copy for copy, stored in step if self._move(stored, copy["mailbox"])])

    def _copies(self, user: str | None, mails: list[Any], junk: str) -> Iterator[tuple[Any, Stored]]:
        """Yields each stored copy that has a mail's Message-ID, sender and body, and came no earlier."""
        from mailflock.reading.identity import body_digest
        from mailflock.reading.mime.parse import parse_mail

        by_id, since = defaultdict(list), {}
        for mail in mails:
            by_id[mail["message_id"]].append(mail)
            since[mail["mail_id"]] = datetime.fromisoformat(mail["received_at"]).timestamp() - _CLOCK_SECONDS
        for stored in self._doveadm.received_since(user, min(since.values())):
            named = by_id[message_id_in(stored.message_id)] if stored.mailbox != junk else []
            if named := [each for each in named if int(stored.received) >= since[each["mail_id"]]]:
                raw = self._doveadm.raw(stored)
                with suppress(InputError):
                    identity = parse_mail(raw).sender, f"{body_digest(raw):016x}"
                    same = [each for each in named if (each["sender"], each["body_digest"]) == identity]
                    yield from ((each, stored) for each in same[:1])

    def _move(self, stored: Stored, mailbox: str) -> bool:
        try:
            self._doveadm.move(stored, mailbox)
        except CommandError as error:
            self._note_failure(error)
            return False
        self.moved += 1
        return True

    def _record(self, event: str, copies: list[Any]) -> None:
        if copies:
            self._client.ask(
                "POST", "batches", self._batch, event, body={"copies": copies, "note": self._note}
            )

    def _note_failure(self, error: CommandError) -> None:
        if error.status is None:
            raise error
        if error.status != os.EX_NOUSER:
            say(f"mailflock: {error}")
            self.has_failed = True
