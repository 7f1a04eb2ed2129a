"""A small store with some of everything, and all that an operator can see of it."""

import msgspec

from made_up import copy, note
from mailflock.detector import Detector
from mailflock.engine.ids import ID_BYTES, stored_id
from mailflock.features.alerts.alerts import ALERTS, standing_of
from mailflock.features.alerts.outbox import OUTBOX
from mailflock.features.audit.trail import Author, trail
from mailflock.features.corrections.corrections import CORRECTIONS, confirm
from mailflock.features.corrections.merging import merge
from mailflock.features.corrections.splitting import Wanted, split
from mailflock.features.explanations.template import template_of
from mailflock.features.incidents.held_mail import still_held
from mailflock.features.models import published
from mailflock.features.verdicts import verdicts
from mailflock.reading.envelope import Envelope
from mailflock.server.alert_facts import AlertFacts
from mailflock.server.web.schemas.corrections import CorrectionFacts
from mailflock.server.web.schemas.facts import BatchFacts, MailFacts
from mailflock.server.web.schemas.verdicts import AuditEntry
from mailflock.settings.loading import Settings
from mailflock.store import queries, sort_keys
from mailflock.store.queries import ALIASES, batch_named
from mailflock.store.tables import PINS

STREAMS = ("default", "outbound")
HELD_TEMPLATE, REJECTED_TEMPLATE, MERGED_TEMPLATE = 1, 2, 3
# Longer than the settings allow, so that nothing in the kept stores ever expires.
CENTURY = 100 * 365 * 86400
_AUTHOR = Author("operator", "Grüße aus Köln")
_ALL = 1000


def settings_for(store, **others):
    # No service runs, so nothing is posted to the webhook: its alerts wait in the outbox.
    webhook = {"webhook_url": "http://127.0.0.1:9/", "webhook_secret": "not-a-secret"}
    settings = Settings(store=store, streams=STREAMS, alert_recipients=3, **webhook, **others)
    return settings.model_copy(update={"record_age": CENTURY})


def fill(detector):
    stream = detector.stream("default")

    def send(template, numbers, stream="default", user=None):
        return [
            detector.submit(
                copy(template, number),
                Envelope(
                    mail_from="bounces@example.org",
                    recipients=(f"reader{number}@example.net",),
                    client_address=f"192.0.2.{number}",
                    queue_id=f"Q{template}N{number}",
                    server="mx.example.net",
                    user=user,
                ),
                stream=stream,
                idempotency_key=f"{template}.{number}",
            )
            for number in numbers
        ]

    def opened(template):
        return stored_id(send(template, range(2))[0].batch_id)

    held, rejected = opened(HELD_TEMPLATE), opened(REJECTED_TEMPLATE)
    verdicts.give(stream, held, verdicts.new_verdict("hold", _AUTHOR, None, stream.now), _AUTHOR)
    send(HELD_TEMPLATE, range(2, 4))
    verdicts.give(stream, rejected, verdicts.new_verdict("reject", _AUTHOR, CENTURY, stream.now), _AUTHOR)
    merge(stream, opened(MERGED_TEMPLATE), rejected, _AUTHOR)
    confirm(stream, opened(4), _AUTHOR)
    *_, last = send(5, range(3))
    split(stream, Wanted(stored_id(last.batch_id), [stored_id(last.mail_id)]), _AUTHOR)
    detector.submit(note(1))
    send(6, range(3), stream="outbound", user="sales@example.org")


def publish(url, content):
    with Detector(Settings(store=url)) as detector:
        published.publish(detector.models, content, detector.in_use, "operator", "")


def lasting_facts(stream):
    """Returns what outlasts the window."""
    name, held = stream.name, {}
    pinned = stream.batches([batch_id for batch_id, _ in PINS.scan(stream)])
    for key, each in still_held(stream, None, _ALL, None).items:
        held.setdefault(key[:ID_BYTES].hex(), []).append(each.queue_id)
    return _as_json(
        verdicts=[each.batch.id.hex() for each in verdicts.with_verdicts(stream, _ALL, None).items],
        pinned=[_batch_facts(each, name).model_dump(exclude={"in_window", "subject"}) for each in pinned],
        frozen=[[MailFacts.of(member, name) for member in each.pinned] for each in pinned],
        aliases={key.hex(): batch_named(stream, key).batch.id.hex() for key, _ in ALIASES.scan(stream)},
        corrections=[CorrectionFacts.of(*each, name) for each in CORRECTIONS.scan(stream)],
        held=held,
        alerts=[AlertFacts.of(standing_of(stream, *each)) for each in ALERTS.scan(stream)],
        outbox=[key.hex() for key, _ in OUTBOX.scan(stream)],
        audit=[AuditEntry.of(each, name) for each in trail(stream, None, _ALL, None).items],
        events=[[e.event for e in trail(stream, [each.batch.id], _ALL, None).items] for each in pinned],
    )


def window_facts(stream):
    name, members = stream.name, members_of(stream)
    batches = stream.batches(sorted({each.batch_id for each in members}))
    pages = {
        sort: queries.list_batches(stream, sort, queries.BatchFilter(), _ALL, None)
        for sort in sort_keys.RANKINGS
    }
    return _as_json(
        mails=[MailFacts.of(each, name) for each in members],
        batches=[_batch_facts(each, name) for each in batches],
        templates=[template_of(each, stream) for each in batches],
        rankings={sort: [each.batch.id.hex() for each in page.items] for sort, page in pages.items()},
        found=[len(queries.find_mails(stream, each.message_id, each.queue_id)) for each in members],
    )


def members_of(stream):
    arrivals = stream.window.page(sort_keys.ARRIVALS, sort_keys.end_of(sort_keys.ARRIVALS), _ALL)
    return stream.window.mails(sort_keys.ids_of(arrivals))


def _batch_facts(loaded, name):
    return BatchFacts.of(loaded._replace(now=loaded.batch.last_time), name)


def _as_json(**facts):
    return msgspec.json.decode(msgspec.json.encode(facts, enc_hook=lambda model: model.model_dump()))
