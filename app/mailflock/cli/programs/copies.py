"""Finds the copies of mails in Dovecot's mailboxes.

Nothing here prints or asks the service. A mail is an item of the API's list `recallable`, and a record is one
of `recalled`. A mailbox that fails is noted, and does not stop the work on the others.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from mailflock.cli.programs.dovecot import Doveadm, NoMailboxError, Stored
from mailflock.cli.programs.running import CommandError
from mailflock.engine.member import mailbox_of, message_id_in
from mailflock.errors import InputError

Mail = Mapping[str, Any]
Record = Mapping[str, Any]

# How far the clock of Dovecot's host may be behind.
_CLOCK_SECONDS = 300
# A recipient is the sender's choice, and Dovecot may make a path of it.
_SAFE_ADDRESS = re.compile(r"\w[\w.'=-]*(@[\w.-]+)?")
# doveadm takes these for wildcards.
WILDCARD = re.compile(r"[*?]")


class Move(NamedTuple):
    copy: Stored
    target: str
    record: Record


@dataclass
class Found:
    """What a search has found of one mail."""

    moves: list[Move] = field(default_factory=list)
    in_place: list[Record] = field(default_factory=list)
    """These copies are already where they should go."""
    lost: list[Record] = field(default_factory=list)
    """These are neither in Junk nor where they came from."""
    shared: list[Stored] = field(default_factory=list)
    """These are in public or shared folders, and have no folder to go to."""
    searched: set[str] = field(default_factory=set)
    strangers: set[str] = field(default_factory=set)
    """These recipients and logins have no mailbox here."""
    failures: list[CommandError] = field(default_factory=list)


def find_delivered(
    doveadm: Doveadm, mails: Sequence[Mail], users: Iterable[str], junk: str | None, shared_junk: str | None
) -> dict[str, Found]:
    """Looks for each mail in the mailboxes of its recipients and of `users`. The keys are the mails' ids."""
    found = {each["mail_id"]: Found() for each in mails}
    own: dict[object, tuple[Stored, str]] = {}
    shared: dict[object, tuple[Stored, str]] = {}
    for name, (logins, theirs) in _searches(mails, users).items():
        failures, has_mailbox = list[CommandError](), True
        with noting(failures):
            try:
                for copy, mail in _copies_of(doveadm, logins, theirs, failures):
                    if doveadm.is_own(copy):
                        own.setdefault((copy.user, copy.place), (copy, mail["mail_id"]))
                    else:
                        shared.setdefault(copy.place, (copy, mail["mail_id"]))
            except NoMailboxError:
                has_mailbox = False
        for each in (found[mail["mail_id"]] for mail in theirs):
            (each.searched if has_mailbox else each.strangers).add(name)
            each.failures += failures
    junk_of = cache(doveadm.junk_of)
    for copy, mail_id in own.values():
        # What its owner shares with another user is still the owner's.
        shared.pop(copy.place, None)
        with noting(found[mail_id].failures):
            _add_move(found[mail_id], copy, mail_id, junk or junk_of(copy.user))
    for copy, mail_id in shared.values():
        if shared_junk:
            _add_move(found[mail_id], copy, mail_id, shared_junk)
        else:
            found[mail_id].shared.append(copy)
    return found


def find_recalled(doveadm: Doveadm, records: Iterable[Record]) -> Found:
    """Looks for the copies that a recall moved, where it moved them to."""
    found, taken = Found(), set[Stored]()
    for record in (each for each in records if not WILDCARD.search(each["user"])):
        with noting(found.failures):
            try:
                copies, failure = doveadm.with_guid(record["user"], record["junk"], record["guid"])
            except NoMailboxError:
                found.lost.append(record)
                continue
            # A mail that was in two folders is now twice in Junk, with one guid. One goes back to each.
            singles = (copy._replace(uids=(uid,)) for copy in copies for uid in copy.uids)
            if doveadm.with_guid(record["user"], record["mailbox"], record["guid"]).copies:
                found.in_place.append(record)
            elif copy := next((each for each in singles if each not in taken), None):
                taken.add(copy)
                found.moves.append(Move(copy, record["mailbox"], record))
            elif failure:
                raise failure
            else:
                found.lost.append(record)
    return found


def _searches(mails: Sequence[Mail], users: Iterable[str]) -> dict[str, tuple[list[str], Sequence[Mail]]]:
    """Returns, for each recipient and user, the logins that it may have and the mails to look for."""
    by_recipient = defaultdict(list)
    for mail in mails:
        for address in dict.fromkeys(map(mailbox_of, mail["recipients"])):
            by_recipient[address].append(mail)
    searches: dict[str, tuple[list[str], Sequence[Mail]]] = {}
    for address, theirs in by_recipient.items():
        # A system user logs in without the domain.
        logins = [address, address.partition("@")[0]] if _SAFE_ADDRESS.fullmatch(address) else []
        searches[address] = logins, theirs
    return searches | {user: ([user], mails) for user in users if mails}


def _copies_of(
    doveadm: Doveadm, logins: list[str], mails: Sequence[Mail], failures: list[CommandError]
) -> Iterator[tuple[Stored, Mail]]:
    """Yields each copy that has a mail's Message-ID, sender and body, and came no earlier."""
    by_id = defaultdict(list)
    for mail in mails:
        by_id[mail["message_id"]].append(mail)

    def named_by(copy: Stored) -> list[Mail]:
        named = by_id.get(message_id_in(copy.message_id), [])
        return [each for each in named if int(copy.received) >= _earliest(each)]

    for login in logins:
        with suppress(NoMailboxError):
            search = doveadm.received_since(login, min(map(_earliest, mails)), lambda c: bool(named_by(c)))
            break
    else:
        raise NoMailboxError("none of the logins has a mailbox", os.EX_NOUSER)
    failures += filter(None, [search.failure])
    for copy in search.copies:
        with noting(failures):
            if same := _same_as(doveadm.raw(copy), named_by(copy)):
                yield copy, same


def _earliest(mail: Mail) -> float:
    return datetime.fromisoformat(mail["received_at"]).timestamp() - _CLOCK_SECONDS


def identity_of(raw: bytes) -> tuple[str, str] | None:
    """Returns a mail's From address and the digest of its body, or None if it cannot be read."""
    # Here, so that other commands do not pay for the parser.
    from mailflock.reading.identity import body_digest
    from mailflock.reading.mime.parse import parse_mail

    try:
        return parse_mail(raw).sender, f"{body_digest(raw):016x}"
    except InputError:
        return None


def _same_as(raw: bytes, mails: Sequence[Mail]) -> Mail | None:
    identity = identity_of(raw)
    return next((each for each in mails if (each["sender"], each["body_digest"]) == identity), None)


def _add_move(found: Found, copy: Stored, mail_id: str, junk: str) -> None:
    record = {"mail_id": mail_id, "user": copy.user, "guid": copy.guid, "mailbox": copy.mailbox, "junk": junk}
    if copy.mailbox == junk:
        found.in_place.append(record)
    else:
        found.moves.append(Move(copy, junk, record))


@contextmanager
def noting(failures: list[CommandError]) -> Iterator[None]:
    """Notes a failure of doveadm and goes on, unless doveadm cannot be run at all."""
    try:
        yield
    except CommandError as error:
        if error.status is None:
            raise
        failures.append(error)
