"""Releases and deletes mail in Postfix's hold queue, if it is the mail that the service has on record."""

import re
from datetime import datetime
from pathlib import Path

from mailflock.cli.agent.reporting import Job, Report, Reporter
from mailflock.cli.programs import postfix
from mailflock.cli.programs.queue_file import arrival_time
from mailflock.engine.member import message_id_in
from mailflock.errors import MailflockError
from mailflock.reading.digests import concealed
from mailflock.reading.identity import body_digest

# Postfix notes a mail's arrival when it begins, and mailflock when it ends. Short queue ids are used again.
_SAME_MAIL_SECONDS = 3600
_MESSAGE_ID = re.compile(rb"^message-id:(.*+(?>\n[ \t].*+)*+)", re.IGNORECASE | re.MULTILINE)


def work_on(jobs: list[Job], reporter: Reporter) -> None:
    files = postfix.held_files([each["held"]["queue_id"] for each in jobs])
    looks = [_look_at(each, files.get(each["held"]["queue_id"])) for each in jobs]
    standing = reporter.send(looks)
    begun = [each.job for each in looks if each.event == "begun" and each.job["work_id"] in standing]
    reporter.send([_act_on(each, files[each["held"]["queue_id"]]) for each in begun])


def _look_at(job: Job, file: Path | None) -> Report:
    try:
        if file and _is_that_mail(file, job["held"]):
            return Report(job, "begun")
    except (MailflockError, OSError) as error:
        return Report(job, "failed", str(error))
    if job["is_begun"]:  # It is only the end of an earlier try that is missing.
        if job["task"] == "release":
            postfix.hurry(job["held"]["queue_id"])
        return Report(job, "done")
    return Report(job, "gone", "another mail has its queue id" if file else "")


def _is_that_mail(file: Path, held: Job) -> bool:
    """Goes by the time, and then by the Message-ID or the body, as a filter may have changed either."""
    arrived = arrival_time(file)
    if not arrived:
        raise MailflockError(f"{file} is a queue file of an unknown form")
    if abs(datetime.fromisoformat(held["held_at"]).timestamp() - arrived) > _SAME_MAIL_SECONDS:
        return False
    if not held["body_digest"]:  # The record was erased, or made by an earlier release.
        return True
    header = _MESSAGE_ID.search(postfix.text_of(file, only_head=True))
    if (
        header
        and held["message_id"]
        and concealed(message_id_in(header[1].decode(errors="replace"))) == held["message_id"]
    ):
        return True
    return bool(f"{body_digest(postfix.text_of(file)):016x}" == held["body_digest"])


def _act_on(job: Job, file: Path) -> Report:
    """Goes by the file, as postsuper exits with 0 after a warning, and several orders may be for one mail."""
    detail = "postsuper left it on hold"
    try:
        if job["task"] == "delete":
            postfix.delete([file.name])
        else:
            postfix.release(file)
    except (MailflockError, OSError) as error:
        detail = str(error)
    return Report(job, "failed", detail) if file.exists() else Report(job, "done")
