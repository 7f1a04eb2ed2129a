"""`mailflock recall`. The service says what may move, and keeps the record. The mail hosts do the moving."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from mailflock.cli.agent import mailboxes
from mailflock.cli.agent.host import programs_here
from mailflock.cli.remote.client import BatchId, Client, Note, Url
from mailflock.cli.remote.ordering import carry_out
from mailflock.cli.terminal import Config, print_rows, say
from mailflock.display import counted
from mailflock.errors import InputError, MailflockError
from mailflock.settings import Settings, load_settings

_UNPLACED = "Mails none of whose recipients has a mailbox: {:,}. For aliases, give --all-users."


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
    doveadm: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", help="With any options of its own.", show_default="doveadm"),
    ] = None,
    note: Note = "",
    url: Url = None,
    config: Config = None,
) -> None:
    """Move a batch's delivered mail to Junk. Without agents, run this as root on Dovecot's host."""
    client = Client(config, url)
    local = {"recall_junk": junk, "recall_shared_junk": shared_junk, "recall_users": users}
    settings = load_settings(config, doveadm=doveadm, **local)
    is_here = "dovecot" in programs_here(settings)
    if not is_here and any(local.values()):
        raise InputError("--junk, --shared-junk and --users apply only to this host, which has no Dovecot")
    where = "back" if undo else f"to {settings.recall_junk or 'Junk'}"
    if undo and not yes:
        left = _try_undo(client.ask("GET", "batches", batch, "recalled").json()["items"], is_forced=force)
    elif not yes:
        mails = list(client.items("batches", batch, "recallable"))
        left = _try_here(mails, settings, where, all_users=all_users) if is_here else _list(mails)
    else:
        order = {"task": "restore" if undo else "recall", "batch_id": batch, "all_users": all_users}
        part = batch.strip().rpartition("-")[0], order | {"force": force, "note": note}
        outcome = carry_out(client, settings, "dovecot", [part])
        found, moved = (sum(each[name] for each in outcome.work) for name in ("found", "moved"))
        rows = [(each["mail_id"], each["host"], each["moved"]) for each in outcome.work if each["found"]]
        print_rows(("Mail", "Host", "Moved"), rows, "There is nothing to move.")
        if found:
            print(f"Moved {moved:,} of {counted(found, 'copy', 'copies')} {where}.")
        left = outcome.say_what_is_left() + _say_what_stays(outcome.staying)
        found_somewhere = outcome.mails("done", "not_found", "failed", "waiting")
        if not (undo or all_users or users) and (unplaced := outcome.mails("gone") - found_somewhere):
            say(_UNPLACED.format(len(unplaced)))
            if not found_somewhere:
                left.append("no recipient is a login of Dovecot; give --all-users")
    if left:
        raise MailflockError("; ".join(left))


def _try_here(mails: list[Any], settings: Settings, where: str, *, all_users: bool) -> list[str]:
    """Lists the copies on this host, and returns what to do about any that cannot move."""
    found = mailboxes.find_delivered(mails, settings, all_users=all_users)
    moves = [move for each in found.values() for move in each.moves]
    rows = [(each.copy.user, each.copy.mailbox, each.target, each.record["mail_id"]) for each in moves]
    _show(
        ("User", "Folder", "To", "Mail"), rows, f"{counted(len(rows), 'copy', 'copies')} {where} on this host"
    )
    for remark in dict.fromkeys(
        each for mail in mails for each in mailboxes.remarks_on(found[mail["mail_id"]], mail)
    ):
        say(f"mailflock: {remark}")
    if unplaced := sum(not each.searched for each in found.values()):
        say(_UNPLACED.format(unplaced))
    is_any_stuck = any(each.failures or each.shared for each in found.values())
    return ["not all copies can move"] if is_any_stuck else []


def _list(mails: list[Any]) -> list[str]:
    rows = [(each["mail_id"], len(each["recipients"])) for each in mails]
    _show(("Mail", "Recipients"), rows, f"the copies of {counted(len(rows), 'mail', 'mails')} to Junk")
    return []


def _try_undo(recalled: list[Any], *, is_forced: bool) -> list[str]:
    back = [each for each in recalled if is_forced or not each["stays_because"]]
    rows = [(each["user"], each["junk"], each["mailbox"], each["mail_id"]) for each in back]
    _show(("User", "Folder", "To", "Mail"), rows, f"{counted(len(rows), 'copy', 'copies')} back")
    return _say_what_stays(
        Counter(each["stays_because"] for each in recalled if each["stays_because"] and not is_forced)
    )


def _show(headings: tuple[str, ...], rows: list[Any], what: str) -> None:
    print_rows(headings, rows, "There is nothing to move.")
    if rows:
        print(f"This was a dry run. With --yes, it moves {what}.")


def _say_what_stays(staying: Mapping[str, int]) -> list[str]:
    """Prints why an undo leaves copies where they are, and returns what to do about it."""
    for why, count in staying.items():
        say(f"{counted(count, 'copy stays', 'copies stay')} in Junk, because {why}.")
    advice = {
        "run this as root on that host"
        if "no agent" in why
        else "split the good mail out and undo the new batch's recall, or add --force to move all back"
        for why in staying
    }
    return sorted(advice)
