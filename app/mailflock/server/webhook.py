"""Posting alerts to the operator's webhook, from an outbox in the store and never in a mail's way."""

import asyncio
import hmac
import logging
import time
from functools import partial

import httpx

from mailflock.errors import InputError
from mailflock.features.alerts.alerts import ALERTS, standing_of
from mailflock.features.alerts.outbox import end_delivery, take_due
from mailflock.server.alert_facts import AlertFacts
from mailflock.server.metrics import WEBHOOK_POSTS
from mailflock.server.outgoing import client_options
from mailflock.server.service import Service
from mailflock.settings import Settings
from mailflock.store.stream import Stream

log = logging.getLogger("mailflock")

_POST_SECONDS = 10
_TAKEN_SECONDS = 3 * _POST_SECONDS
# Doubles from try to try, up to an hour. That makes about a day of tries.
_FIRST_PAUSE, _LONGEST_PAUSE, _MOST_TRIES = 2, 3600, 35


async def post_due_alerts(service: Service, stream: Stream) -> None:
    take = partial(take_due, stream, _TAKEN_SECONDS)
    while (settings := service.settings).webhook_url and (
        delivery := await service.run(take, may_shed=False)
    ):
        pause = None
        if facts := await service.run(partial(_facts_of, stream, delivery.alert_key), may_shed=False):
            pause = _pause_after(facts, delivery.tries, await _post(facts, settings))
        await service.run(partial(end_delivery, stream, delivery, pause), may_shed=False)


def _facts_of(stream: Stream, key: bytes) -> AlertFacts | None:
    """Returns an alert as it is posted, or None if it was erased meanwhile."""
    alert = ALERTS.get(stream, key)
    return AlertFacts.of(standing_of(stream, key, alert)) if alert else None


async def _post(facts: AlertFacts, settings: Settings) -> str | None:
    """Posts an alert, and returns what went wrong if anything did."""
    url, body, now = str(settings.webhook_url), facts.model_dump_json().encode(), int(time.time())
    secret = settings.webhook_secret.get_secret_value() if settings.webhook_secret else ""
    signature = hmac.new(secret.encode(), b"%d.%b" % (now, body), "sha256").hexdigest()
    headers = {"Content-Type": "application/json", "X-Mailflock-Signature": f"t={now},sha256={signature}"}
    try:
        options = await asyncio.to_thread(client_options, url, settings.webhook_ca_file)
        async with (
            asyncio.timeout(_POST_SECONDS),
            httpx.AsyncClient(timeout=None, **options) as client,
            client.stream("POST", url, content=body, headers=headers) as answer,
        ):
            return None if answer.is_success else f"it answered {answer.status_code}"
    except (httpx.HTTPError, OSError, InputError) as error:
        return str(error) or "it did not answer in time"


def _pause_after(facts: AlertFacts, tries: int, failure: str | None) -> float | None:
    outcome = "delivered" if not failure else "failed" if tries < _MOST_TRIES else "given_up"
    WEBHOOK_POSTS.labels(outcome).inc()
    if failure:
        log.warning(
            "the webhook did not take alert %s, try %d of %d: %s", facts.alert_id, tries, _MOST_TRIES, failure
        )
    return min(_FIRST_PAUSE << tries - 1, _LONGEST_PAUSE) if outcome == "failed" else None
