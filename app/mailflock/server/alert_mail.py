"""Handing alerts and the weekly summary to the site's mail server, never in a mail's way."""

import logging
import smtplib
import socket
from contextlib import closing, suppress
from functools import partial

from mailflock.display import for_log
from mailflock.features.alerts.letters import sender_of
from mailflock.features.alerts.mailing import mail_alerts, mail_summary
from mailflock.server.metrics import ALERT_MAILS
from mailflock.server.service import Service
from mailflock.settings import Settings
from mailflock.settings.names import host_and_port

log = logging.getLogger("mailflock")

# For each answer. The mail server asks its filters first, and one of them is this service.
_ANSWER_SECONDS = 20


async def mail_what_is_due(service: Service) -> None:
    settings, site = service.settings, service.detector.models
    for chore, is_on in ((mail_alerts, True), (mail_summary, settings.weekly_summary)):
        if settings.alert_to and is_on:
            work = partial(chore, site, service.streams, settings, partial(_send, settings))
            await service.run(work, may_shed=False)


def _send(settings: Settings, raw: bytes) -> str | None:
    host, port = host_and_port(settings.alert_smtp)
    try:
        with closing(smtplib.SMTP(host, port, socket.getfqdn(), _ANSWER_SECONDS)) as server:
            refused = server.sendmail(sender_of(settings), settings.alert_to, raw)
            with suppress(OSError):  # The mail is taken, and must not be sent again.
                server.quit()
    except OSError as error:
        ALERT_MAILS.labels("failed").inc()
        return f"{settings.alert_smtp}: {for_log(str(error))}"
    ALERT_MAILS.labels("sent").inc()
    if refused:
        log.warning("the mail server refused some of alert_to: %s", for_log(str(refused)))
    return None
