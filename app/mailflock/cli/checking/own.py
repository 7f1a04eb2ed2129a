"""Checks the settings, the model, the store and the ways out for alerts, without taking any mail."""

import os
import smtplib
import socket
from collections.abc import Iterator
from contextlib import closing

import httpx

from mailflock.cli.checking.finding import Finding
from mailflock.detector import Detector
from mailflock.features.alerts.letters import sender_of
from mailflock.features.backup.upgrade import needs_upgrade, streams_named
from mailflock.features.models.files import load_model
from mailflock.server.configuration import refuse_unsafe
from mailflock.server.outgoing import client_options
from mailflock.server.tokens import configured_access
from mailflock.settings import Settings
from mailflock.settings.names import host_and_port
from mailflock.settings.quantities import Time
from mailflock.store.urls import open_store, sqlite_path

_ANSWER_SECONDS = 10
_SHORT_WINDOW_SECONDS = 3600


def check_settings(settings: Settings) -> Iterator[Finding]:
    refuse_unsafe(settings)
    yield Finding("ok", "they are valid")
    if configured_access(settings).without_token:
        yield Finding(
            "warn", "every user of this machine may post mail and reports; set submit_token to stop that"
        )
    if settings.window_age and settings.window_age < _SHORT_WINDOW_SECONDS:
        yield Finding(
            "warn",
            f"window_age keeps mail for only {Time('1s').written(settings.window_age)}, too short to find"
            ' or recall a campaign; m means minutes, so write six months as "180d"',
        )
    if observing := [rule.name for rule in settings.rules if rule.observe]:
        yield Finding("warn", f"these rules only observe, and stop no mail: {', '.join(observing)}")


def check_model(settings: Settings) -> Iterator[Finding]:
    load_model(settings.model)
    yield Finding("ok", f"{settings.model or 'the default model'} loads")


def check_store(settings: Settings) -> Iterator[Finding]:
    # Made now, it might belong to another user than the service's.
    if (file := sqlite_path(settings.store)) and not file.exists():
        can_be = os.access(file.absolute().parent, os.W_OK)
        remark = "the service will make it" if can_be else "its folder is missing or not writable"
        yield Finding("warn" if can_be else "FAIL", f"{file.absolute()} does not exist yet, and {remark}")
        return
    with closing(open_store(settings.store, settings.store_timeout)) as store:
        if any(map(needs_upgrade, streams_named(store, settings.streams, settings))):
            yield Finding(
                "warn", "an earlier release wrote it; `mailflock upgrade` or the service converts it"
            )
            return
    with Detector(settings.model_copy(update={"model": None})) as detector:
        for stream in detector.streams.values():
            stream.window.check_writable()
        yield Finding("ok", "it answers, and takes mail")
        yield from (Finding("warn", each) for each in detector.store.risks().values())
        yield from (Finding("FAIL", each) for each in detector.in_use.refusals.values())


def check_alert_mail(settings: Settings) -> Iterator[Finding]:
    """Offers the mail server an alert's envelope, and leaves before the mail."""
    if not settings.alert_to:
        yield Finding("skip", "none are mailed; set alert_to to get them")
        return
    host, port = host_and_port(settings.alert_smtp)
    try:
        with smtplib.SMTP(host, port, socket.getfqdn(), _ANSWER_SECONDS) as server:
            server.ehlo_or_helo_if_needed()
            answers = [server.mail(sender_of(settings)), *map(server.rcpt, settings.alert_to)]
    except OSError as error:
        yield Finding("FAIL", f"cannot reach {settings.alert_smtp} (alert_smtp): {error}")
        return
    if refusals := [text.decode(errors="replace") for code, text in answers if code >= 400]:
        yield Finding("FAIL", f"{settings.alert_smtp} refuses them: {refusals[0]}")
    else:
        yield Finding(
            "ok", f"{settings.alert_smtp} takes mail to {', '.join(settings.alert_to)}; none was sent"
        )


def check_webhook(settings: Settings) -> Iterator[Finding]:
    if not settings.webhook_url:
        yield Finding("skip", "there is none")
        return
    url = str(settings.webhook_url)
    try:
        status = httpx.head(
            url, timeout=_ANSWER_SECONDS, **client_options(url, settings.webhook_ca_file)
        ).status_code
    except httpx.HTTPError as error:
        advice = "; name its authority in webhook_ca_file" if "CERTIFICATE_VERIFY" in str(error) else ""
        yield Finding("FAIL", f"cannot reach it: {str(error) or 'it does not answer'}{advice}")
        return
    yield Finding("warn" if status == 404 else "ok", f"it answers HEAD with {status}; no alert was posted")
