"""`mailflock recall`. The service says what may move, and keeps the record. doveadm does the moving."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from mailflock.cli.programs import copies
from mailflock.cli.programs.dovecot import Doveadm
from mailflock.cli.programs.running import CommandError
from mailflock.cli.remote.client import BatchId, Client, Note, Url
from mailflock.cli.terminal import Config, print_rows, say
from mailflock.display import counted
from mailflock.errors import InputError, MailflockError


def recall(
    batch: BatchId,
    yes: Annotated[
        bool, typer.Option("--yes", help="Move the mail. Without this, it is only listed.")
    ] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Move recalled mail back.")] = False,
    force: Annotated[bool, typer.Option("--force", help="With --undo, also mail that may be spam.")] = False,
    junk: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="Where the mail goes.", show_default="each user's Junk folder"),
    ] = None,
    shared_junk: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Where mail in public and shared folders goes.")
    ] = None,
    all_users: Annotated[
        bool, typer.Option("--all-users", help="Search every mailbox, for mail that went through aliases.")
    ] = False,
    users: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also search the mailboxes of these logins.")
    ] = None,
    doveadm: Annotated[str, typer.Option(metavar="COMMAND", help="With any options of its own.")] = "doveadm",
    note: Note = "",
    url: Url = None,
    config: Config = None,
) -> None:
    """Move a batch's delivered mail to Junk. Run this as root, on Dovecot's host."""
    client, dovecot = Client(config, url), Doveadm(doveadm)
    if undo:
        found = copies.find_recalled(dovecot, client.ask("GET", "batches", batch, "recalled").json()["items"])
        moves = [each for each in found.moves if force or not each.record["stays_because"]]
        left = [] if force else _say_what_stays_in_junk(found)
    else:
        mails = list(client.items("batches", batch, "recallable"))
        listed = _logins_in(users) if users else []
        logins = listed + (_all_users(dovecot) if all_users else [])
        if not logins and (unaddressed := sum(not each["recipients"] for each in mails)):
            say(f"Mails that were posted without recipients: {unaddressed:,}. For those, give --all-users.")
        found = copies.find_delivered(dovecot, mails, users=logins, junk=junk, shared_junk=shared_junk)
        moves, left = found.moves, _say_what_is_out_of_reach(found, listed, only_recipients=not logins)

    def record(event: str, records: list[copies.Record]) -> None:
        client.ask("POST", "batches", batch, event, body={"copies": records, "note": note})

    rows = [(each.copy.user, each.copy.mailbox, each.target, each.record["mail_id"]) for each in moves]
    print_rows(("User", "Folder", "To", "Mail"), rows, "There is nothing to move.")
    for failure in found.failures:
        say(f"mailflock: {failure}")
    what = f"{counted(len(moves), 'copy', 'copies')} {'back' if undo else 'to ' + (junk or 'Junk')}"
    if moves and not yes:
        print(f"This was a dry run. With --yes, it moves {what}.")
    elif moves:
        move = copies.move_back if undo else copies.move_to_junk
        found.failures += _follow(move(dovecot, moves, record), what)
    if found.failures:
        left.insert(0, "doveadm failed for some users; mend that, and run this again to finish")
    if left:
        raise MailflockError("; ".join(left))


def _all_users(dovecot: Doveadm) -> list[str]:
    try:
        logins = dovecot.users()
    except CommandError as error:
        if error.status is None:
            raise
        say(f"mailflock: {error}")
        logins = []
    if not logins:
        raise InputError("Dovecot cannot list its users, as with `userdb static`; give --users FILE instead")
    return logins


def _logins_in(path: Path) -> list[str]:
    """Reads one login a line. What follows a colon is left out, so Dovecot's own passwd-file will do."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not in UTF-8") from error
    logins = [line.partition(":")[0].strip() for line in lines]
    logins = [each for each in logins if each and not each.startswith("#")]
    if bad := [each for each in logins if copies.WILDCARD.search(each) or not each.isprintable()]:
        raise InputError(f"{path} must have one login a line, without wildcards, but has {bad[0]!r}")
    if not logins:
        raise InputError(f"{path} has no logins")
    return logins


def _say_what_stays_in_junk(found: copies.Found) -> list[str]:
    """Prints why an undo leaves copies where they are, and returns what to do about it."""
    staying = Counter(filter(None, (each.record["stays_because"] for each in found.moves)))
    for why, count in staying.items():
        say(f"{counted(count, 'copy stays', 'copies stay')} in Junk, because {why}.")
    advice = "split the good mail out and undo the new batch's recall, or add --force to move all back"
    return [advice] if staying else []


def _say_what_is_out_of_reach(found: copies.Found, listed: list[str], *, only_recipients: bool) -> list[str]:
    """Prints where a recall could not look or may not move, and returns what to do about it."""
    advice = []
    if only_recipients and found.strangers:
        say(f"Recipients with no mailbox here: {len(found.strangers):,}. For aliases, give --all-users.")
        if not found.searched and not found.failures:
            advice.append("no recipient is a login of this Dovecot; give --all-users")
    if unknown := [each for each in listed if each in found.strangers]:
        say(f"Listed logins with no mailbox here: {len(unknown):,}, such as {unknown[0]}.")
        advice.append("mend the list of logins")
    for mailbox, count in Counter(each.mailbox for each in found.shared).items():
        say(f"{counted(count, 'copy stays', 'copies stay')} in {mailbox}, which is public or shared.")
    if found.shared:
        advice.append("to move mail out of public and shared folders, give --shared-junk FOLDER")
    return advice


def _follow(outcomes: Iterator[CommandError | None], what: str) -> list[CommandError]:
    """Says how many copies have moved, also if the work breaks off, and returns the failures."""
    moved, failures = 0, []
    try:
        for failure in outcomes:
            if failure:
                say(f"mailflock: {failure}")
                failures.append(failure)
            else:
                moved += 1
    finally:
        print(f"Moved {moved:,} of {what}.")
    return failures
