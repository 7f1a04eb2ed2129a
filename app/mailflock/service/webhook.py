"""Posting alerts to the operator's webhook, from an outbox in the store and never in a mail's way.

A worker first moves an alert to the time of its next try, and only then posts it. So no other worker takes it
meanwhile, and it is tried again even if this one dies.
"""

import asyncio
import hmac
import logging
import time
from functools import partial
from typing import NamedTuple

import httpx

from mailflock.policy.alerts import ALERTS, OUTBOX, Alert
from mailflock.service.alert_facts import AlertFacts
from mailflock.service.metrics import WEBHOOK_POSTS
from mailflock.service.worker import Service
from mailflock.window.interface import Change, Window
from mailflock.window.records import time_key

log = logging.getLogger("mailflock")

_POST_SECONDS = 10
# Doubles from try to try, up to an hour. That makes about a day of tries.
_FIRST_PAUSE, _LONGEST_PAUSE, _MOST_TRIES = 2, 3600, 35


class _Claim(NamedTuple):
    outbox_key: bytes
    alert: Alert | None
    """None if it was erased meanwhile."""
    tries: int


async def post_due_alerts(service: Service, client: httpx.AsyncClient) -> None:
    for stream in service.streams:
        while claim := await service.run(partial(_claim, stream.window), may_shed=False):
            due = None
            if claim.alert:
                facts = AlertFacts.of(claim.outbox_key[8:], claim.alert, stream.name)
                due = _next_try(facts, claim.tries, await _post(facts, service, client))
            await service.run(partial(_settle, stream.window, claim, due), may_shed=False)


async def _post(facts: AlertFacts, service: Service, client: httpx.AsyncClient) -> str | None:
    """What went wrong, if anything did."""
    settings, body, now = service.settings, facts.model_dump_json().encode(), int(time.time())
    secret = settings.webhook_secret.get_secret_value() if settings.webhook_secret else ""
    signature = hmac.new(secret.encode(), b"%d.%b" % (now, body), "sha256").hexdigest()
    headers = {"Content-Type": "application/json", "X-Mailflock-Signature": f"t={now},sha256={signature}"}
    try:
        async with (
            asyncio.timeout(_POST_SECONDS),
            client.stream("POST", str(settings.webhook_url), content=body, headers=headers) as answer,
        ):
            return None if answer.is_success else f"it answered {answer.status_code}"
    except (httpx.HTTPError, TimeoutError) as error:
        return str(error) or "it did not answer in time"


def _next_try(facts: AlertFacts, tries: int, failure: str | None) -> float | None:
    outcome = "delivered" if not failure else "failed" if tries < _MOST_TRIES else "given_up"
    WEBHOOK_POSTS.labels(outcome).inc()
    if failure:
        log.warning(
            "the webhook did not take alert %s, try %d of %d: %s", facts.alert_id, tries, _MOST_TRIES, failure
        )
    return time.time() + min(_FIRST_PAUSE << tries - 1, _LONGEST_PAUSE) if outcome == "failed" else None


def _claim(window: Window) -> _Claim | None:
    now, change = time.time(), Change()
    for key, _ in OUTBOX.page(window, b"", 1, None).items:
        if key < time_key(now) and (tries := OUTBOX.watch(window, key, change)) is not None:
            claim = _Claim(
                time_key(now + 3 * _POST_SECONDS) + key[8:], ALERTS.get(window, key[8:]), tries + 1
            )
            OUTBOX.drop(change, key)
            OUTBOX.put(change, claim.outbox_key, claim.tries)
            return claim if window.commit(change) is not None else None
    return None


def _settle(window: Window, claim: _Claim, due: float | None) -> None:
    change = Change()
    if OUTBOX.watch(window, claim.outbox_key, change) is not None:
        OUTBOX.drop(change, claim.outbox_key)
        if due:
            OUTBOX.put(change, time_key(due) + claim.outbox_key[8:], claim.tries)
        window.commit(change)
