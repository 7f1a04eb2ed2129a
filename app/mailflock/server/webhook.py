"""Posting alerts to the operator's webhook, from an outbox in the store and never in a mail's way."""

import asyncio
import hmac
import logging
import time
from functools import partial

import httpx

from mailflock.errors import InputError
from mailflock.features.alerts.outbox import MOST_TRIES, Way, end_deliveries, take_due
from mailflock.server.alert_facts import AlertFacts
from mailflock.server.metrics import WEBHOOK_POSTS
from mailflock.server.outgoing import client_options
from mailflock.server.service import Service
from mailflock.settings import Settings
from mailflock.store.stream import Stream

log = logging.getLogger("mailflock")

_POST_SECONDS = 10
_TAKEN_SECONDS = 3 * _POST_SECONDS


async def post_due_alerts(service: Service, stream: Stream) -> None:
    run = partial(service.run, may_shed=False)
    take = partial(take_due, stream, Way.WEBHOOK, 1, _TAKEN_SECONDS)
    while (settings := service.settings).webhook_url and (taken := await run(take)):
        failure = None
        if found := await run(partial(taken[0].standing_in, stream)):
            failure = await _post(facts := AlertFacts.of(found), settings)
            _note(facts, taken[0].tries, failure)
        await run(partial(end_deliveries, stream, taken, have_failed=bool(failure)))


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


def _note(facts: AlertFacts, tries: int, failure: str | None) -> None:
    outcome = "delivered" if not failure else "failed" if tries < MOST_TRIES else "given_up"
    WEBHOOK_POSTS.labels(outcome).inc()
    if failure:
        log.warning(
            "the webhook did not take alert %s, try %d of %d: %s", facts.alert_id, tries, MOST_TRIES, failure
        )
