"""Finds the copies of a batch's mail in Dovecot's mailboxes, and moves them.

Nothing here prints or asks the service. A mail is an item of the API's list `recallable`, and a record is one
of `recalled`. A mailbox that fails is noted, and does not stop the work on the others.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Any, Literal, NamedTuple

from mailflock.cli.programs.dovecot import Doveadm, NoMailboxError, Stored
from mailflock.cli.programs.running import CommandError
from mailflock.engine.member import mailbox_of, message_id_in
from mailflock.errors import InputError

Mail = Mapping[str, Any]
Record = Mapping[str, Any]
Recorder = Callable[[Literal["recalled", "restored"], list[Record]], object]

# How far the clock of Dovecot's host may be behind.
_CLOCK_SECONDS = 300
# One request records this many copies. Folder names can be long, and a request is limited to 64 KB.
_STEP = 20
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
    moves: list[Move] = field(default_factory=list)
    shared: list[Stored] = field(default_factory=list)
    """These are in public or shared folders, and have no folder to go to."""
    searched: set[str] = field(default_factory=set)
    strangers: set[str] = field(default_factory=set)
    """These recipients and logins have no mailbox here."""
    failures: list[CommandError] = field(default_factory=list)


def find_delivered(
    doveadm: Doveadm,
    mails: Sequence[Mail],
    *,
    users: Iterable[str] = (),
    junk: str | None = None,
    shared_junk: str | None = None,
) -> Found:
    """Looks for each mail in the mailboxes of its recipients, and for all of them in those of `users`."""
    found = Found()
    own: dict[object, tuple[Stored, Mail]] = {}
    shared: dict[object, tuple[Stored, Mail]] = {}
    for name, (logins, theirs) in _searches(mails, users).items():
        with _noting(found.failures):
            for copy, mail in _copies_of(doveadm, name, logins, theirs, found):
                if doveadm.is_own(copy):
                    own.setdefault((copy.user, copy.place), (copy, mail))
                else:
                    shared.setdefault(copy.place, (copy, mail))
    junk_of = cache(doveadm.junk_of)
    for copy, mail in own.values():
        # What its owner shares with another user is still the owner's.
        shared.pop(copy.place, None)
        with _noting(found.failures):
            found.moves += _to_junk(copy, mail, junk or junk_of(copy.user))
    for copy, mail in shared.values():
        if shared_junk:
            found.moves += _to_junk(copy, mail, shared_junk)
        else:
            found.shared.append(copy)
    return found


def find_recalled(doveadm: Doveadm, records: Iterable[Record]) -> Found:
    """Looks for the copies that a recall moved, where it moved them to."""
    found, taken = Found(), set[Stored]()
    for record in (each for each in records if not WILDCARD.search(each["user"])):
        with _noting(found.failures), suppress(NoMailboxError):
            copies, failure = doveadm.with_guid(record["user"], record["junk"], record["guid"])
            # A mail that was in two folders is now twice in Junk, with one guid. One goes back to each.
            singles = (copy._replace(uids=(uid,)) for copy in copies for uid in copy.uids)
            if copy := next((each for each in singles if each not in taken), None):
                taken.add(copy)
                found.moves.append(Move(copy, record["mailbox"], record))
            elif failure:
                raise failure
    return found


def move_to_junk(doveadm: Doveadm, moves: Sequence[Move], record: Recorder) -> Iterator[CommandError | None]:
    """Yields each move's failure, or None. It records a copy first, so that whatever moves can move back."""
    for step in _in_steps(moves):
        record("recalled", [each.record for each in step])
        failures = [_failure_of(doveadm, each) for each in step]
        yield from failures
        if stayed := [each.record for each, failure in zip(step, failures, strict=True) if failure]:
            record("restored", stayed)


def move_back(doveadm: Doveadm, moves: Sequence[Move], record: Recorder) -> Iterator[CommandError | None]:
    """Yields each move's failure, or None, and then records the copies that are back."""
    for step in _in_steps(moves):
        failures = [_failure_of(doveadm, each) for each in step]
        yield from failures
        if back := [each.record for each, failure in zip(step, failures, strict=True) if not failure]:
            record("restored", back)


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
    doveadm: Doveadm, name: str, logins: list[str], mails: Sequence[Mail], found: Found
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
        found.strangers.add(name)
        return
    found.searched.add(name)
    found.failures += filter(None, [search.failure])
    for copy in search.copies:
        with _noting(found.failures):
            if same := _same_as(doveadm.raw(copy), named_by(copy)):
                yield copy, same


def _earliest(mail: Mail) -> float:
    return datetime.fromisoformat(mail["received_at"]).timestamp() - _CLOCK_SECONDS


def _same_as(raw: bytes, mails: Sequence[Mail]) -> Mail | None:
    # Here, so that other commands do not pay for the parser.
    from mailflock.reading.identity import body_digest
    from mailflock.reading.mime.parse import parse_mail

    try:
        identity = parse_mail(raw).sender, f"{body_digest(raw):016x}"
    except InputError:
        return None
    return next((each for each in mails if (each["sender"], each["body_digest"]) == identity), None)


def _to_junk(copy: Stored, mail: Mail, junk: str) -> list[Move]:
    place = {"user": copy.user, "guid": copy.guid, "mailbox": copy.mailbox, "junk": junk}
    return [] if copy.mailbox == junk else [Move(copy, junk, {"mail_id": mail["mail_id"], **place})]


def _in_steps(moves: Sequence[Move]) -> Iterator[Sequence[Move]]:
    return (moves[at : at + _STEP] for at in range(0, len(moves), _STEP))


def _failure_of(doveadm: Doveadm, move: Move) -> CommandError | None:
    failures: list[CommandError] = []
    with _noting(failures):
        doveadm.move(move.copy, move.target)
    return next(iter(failures), None)


@contextmanager
def _noting(failures: list[CommandError]) -> Iterator[None]:
    """Notes a failure of doveadm and goes on, unless doveadm cannot be run at all."""
    try:
        yield
    except CommandError as error:
        if error.status is None:
            raise
        failures.append(error)
