"""Moves delivered copies to Junk, and back."""

from collections import Counter
from collections.abc import Mapping
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from mailflock.cli.agent.reporting import Job, Report, Reporter
from mailflock.cli.programs import copies
from mailflock.cli.programs.dovecot import Doveadm
from mailflock.cli.programs.running import CommandError
from mailflock.display import counted
from mailflock.engine.member import mailbox_of
from mailflock.settings import Settings

# So many copies are reported at once, and then moved.
_STEP = 20
_FAILURE_CHARS = 300


def recall(jobs: list[Job], settings: Settings, reporter: Reporter) -> None:
    """Reports each copy before it moves it, so that whatever has moved can move back."""
    doveadm, found = Doveadm(settings.doveadm), dict[str, copies.Found]()
    for (all_users, domains), alike in groupby(jobs, itemgetter("all_users", "domains")):
        found |= find_delivered([each["mail"] for each in alike], settings, domains, all_users=all_users)
    moves = [(job, move) for job in jobs for move in found[job["mail_id"]].moves]
    moved = Counter[str]()
    for step in (moves[at : at + _STEP] for at in range(0, len(moves), _STEP)):
        standing = reporter.send([Report(job, "begun", moving=move.record) for job, move in step])
        stayed = []
        for job, move in (each for each in step if each[0]["work_id"] in standing):
            if _has_moved(doveadm, move, found[job["mail_id"]]):
                moved[job["work_id"]] += 1
            # doveadm may fail after the move, and then the record must stay.
            elif doveadm.with_guid(move.copy.user, move.copy.mailbox, move.copy.guid).copies:
                stayed.append(Report(job, "restored", moving=move.record))
        reporter.send(stayed)
    reporter.send([_end_of(each, found[each["mail_id"]], moved[each["work_id"]]) for each in jobs])


def restore(jobs: list[Job], settings: Settings, reporter: Reporter) -> None:
    """Reports each copy after it is back. One that an earlier try has moved back is found there."""
    doveadm, reports = Doveadm(settings.doveadm), list[Report]()
    standing = reporter.send([Report(each, "begun") for each in jobs])
    for job in (each for each in jobs if each["work_id"] in standing):
        found = copies.find_recalled(doveadm, job["copies"])
        back = [each.record for each in found.moves if _has_moved(doveadm, each, found)]
        reports += [Report(job, "restored", moving=each) for each in back + found.in_place]
        reports += [Report(job, "lost", moving=each) for each in found.lost]
        reports.append(_end_of(job, found, len(back)))
    reporter.send(reports)


def find_delivered(
    mails: list[copies.Mail],
    settings: Settings,
    domains: Mapping[str, bool] | None = None,
    *,
    all_users: bool,
) -> dict[str, copies.Found]:
    """With `domains`, the mails are one customer's, and no other's mailboxes are searched."""
    logins = logins_for(settings, all_users=all_users or settings.recall_all_users)
    logins = [each for each in logins if not domains or is_in_domains(each, domains)]
    junk = settings.recall_junk, settings.recall_shared_junk
    return copies.find_delivered(Doveadm(settings.doveadm), mails, logins, *junk)


def is_in_domains(login: str, domains: Mapping[str, bool]) -> bool:
    """Says whether the nearest of the domains above a login is marked as the customer's own."""
    above = [each for each in domains if login.lower().endswith((f"@{each}", f".{each}"))]
    return bool(above) and domains[max(above, key=len)]


def logins_for(settings: Settings, *, all_users: bool) -> list[str]:
    """Returns the logins in the file `recall_users`, and with `all_users`, those that Dovecot lists."""
    listed = _logins_in(settings.recall_users) if settings.recall_users else []
    if not all_users:
        return listed
    try:
        logins, said = Doveadm(settings.doveadm).users(), ""
    except CommandError as error:
        if error.status is None:
            raise
        logins, said = [], f" ({error})"
    if not logins and not listed:
        raise CommandError(
            f"Dovecot cannot list its users, as with `userdb static`{said};"
            " give --users FILE or set recall_users"
        )
    return list(dict.fromkeys(listed + logins))


def remarks_on(found: copies.Found, mail: copies.Mail | None) -> list[str]:
    """Returns where a search failed, and what it may not move or could not look at. Failures come first."""
    remarks = list(dict.fromkeys(str(each)[:_FAILURE_CHARS] for each in found.failures))
    for mailbox, count in Counter(each.mailbox for each in found.shared).items():
        remarks.append(
            f"{counted(count, 'copy stays', 'copies stay')} in {mailbox}, which is public or shared;"
            " give --shared-junk FOLDER or set recall_shared_junk"
        )
    recipients = set(map(mailbox_of, mail["recipients"])) if mail else set()
    if unknown := found.strangers - recipients:
        remarks.append(f"listed logins with no mailbox here: {len(unknown):,}, such as {min(unknown)}")
    if found.lost:
        remarks.append(f"{counted(len(found.lost), 'copy has', 'copies have')} left Junk already")
    if found.searched & recipients and (strangers := found.strangers & recipients):
        remarks.append(f"recipients with no mailbox here: {len(strangers):,}")
    return remarks


def _end_of(job: Job, found: copies.Found, moved: int) -> Report:
    event = "done" if moved or found.in_place else "gone"
    if found.failures or found.shared:
        event = "failed"
    elif job["mail"]:
        # The mail may still be on its way to a recipient.
        expected = found.searched & set(map(mailbox_of, job["mail"]["recipients"]))
        event = "not_found" if expected and event == "gone" else event
    return Report(job, event, "; ".join(remarks_on(found, job["mail"])), found=len(found.moves), moved=moved)


def _has_moved(doveadm: Doveadm, move: copies.Move, found: copies.Found) -> bool:
    with copies.noting(found.failures):
        doveadm.move(move.copy, move.target)
        return True
    return False


def _logins_in(path: Path) -> list[str]:
    """Reads one login a line. What follows a colon is left out, so Dovecot's own passwd-file will do."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except OSError as error:
        raise CommandError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise CommandError(f"{path} is not in UTF-8") from error
    logins = [line.partition(":")[0].strip() for line in lines]
    logins = [each for each in logins if each and not each.startswith("#")]
    if bad := [each for each in logins if copies.WILDCARD.search(each) or not each.isprintable()]:
        raise CommandError(f"{path} must have one login a line, without wildcards, but has {bad[0]!r}")
    if not logins:
        raise CommandError(f"{path} has no logins")
    return logins
