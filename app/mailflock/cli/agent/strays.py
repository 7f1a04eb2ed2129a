"""Looks for mail of which the service has no record. Each search yields after each short step."""

import base64
import logging
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

from mailflock.cli.agent.host import Host
from mailflock.cli.agent.mailboxes import logins_for
from mailflock.cli.programs import postfix
from mailflock.cli.programs.copies import identity_of, noting
from mailflock.cli.programs.dovecot import Doveadm, NoMailboxError, Stored
from mailflock.cli.programs.running import CommandError
from mailflock.cli.remote.client import AccessError
from mailflock.display import for_log
from mailflock.errors import InputError

log = logging.getLogger("mailflock")

_HELD_BY_US = re.compile(
    rb"^X-Mailflock-Batch:\s*+([\w.-]++);[^\n]*?action=hold;\s*+reason=([\w:.-]++)", re.MULTILINE
)
# The record of a younger hold may still be waiting in a busy worker.
_LATE_SECONDS = 60


def find_held(host: Host, tried: dict[str, float]) -> Iterator[None]:
    """Has the service list the held mail that bears its header. `tried` has the queue ids to pass over."""
    queue = [each for each in postfix.queued() if each.queue_name == "hold"]
    new = [
        each
        for each in queue
        if each.queue_id not in tried and time.time() - each.arrival_time > _LATE_SECONDS
    ]
    listed = set(host.client.items("agent", "held")) if new else set()
    unlisted = {each.queue_id: each for each in new if each.queue_id not in listed}
    for queue_id, file in postfix.held_files(unlisted).items():
        mail = unlisted[queue_id]
        try:
            if ours := _HELD_BY_US.search(postfix.text_of(file, only_head=True)):
                body = _posted(
                    postfix.text_of(file), mail.arrival_time, [each["address"] for each in mail.recipients]
                )
                body |= {"queue_id": queue_id, "server": host.facts["server"], "mail_from": mail.sender}
                host.client.ask(
                    "POST", "agent", "held", body=body, batch_id=ours[1].decode(), reason=ours[2].decode()
                )
                log.info("found held mail that had no record queue_id=%s", queue_id)
        except (CommandError, InputError, AccessError) as error:
            log.warning("cannot list the held mail %s: %s", queue_id, for_log(str(error)))
        tried[queue_id] = time.time()
        yield


def find_delivered(host: Host, since: float) -> Iterator[None]:
    """Gives the service the mail that was delivered without its header, each with all who have it."""
    doveadm, failures = Doveadm(host.settings.doveadm), list[CommandError]()
    by_mail = defaultdict[object, list[Stored]](list)
    for login in logins_for(host.settings, all_users=True):
        with noting(failures):
            for copy in doveadm.unscanned_since(login, since).copies:
                by_mail[copy.message_id, identity_of(doveadm.raw(copy))].append(copy)
        yield
    added = 0
    for found in by_mail.values():
        with noting(failures):
            body = _posted(
                doveadm.raw(found[0]),
                min(int(each.received) for each in found),
                [each.user for each in found],
            )
            try:
                added += host.client.ask(
                    "POST", "agent", "delivered", body=body | {"detect_retry": True}
                ).json()["changed"]
            except (InputError, AccessError) as error:
                log.warning("cannot add a delivered mail: %s", for_log(str(error)))
        yield
    for each in (each for each in failures if not isinstance(each, NoMailboxError)):
        log.warning("cannot look for unscanned mail: %s", for_log(str(each)))
    log.info("found %d mails that were delivered unscanned", added)


def _posted(raw: bytes, received: float, recipients: list[str]) -> dict[str, object]:
    when = datetime.fromtimestamp(received, UTC).isoformat()
    return {"message_base64": base64.b64encode(raw).decode(), "received_at": when, "recipients": recipients}
