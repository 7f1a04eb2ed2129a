"""The demo's mail, minute by minute. No I/O."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from random import Random

from mailflock.learning.synthetic.demo import personal
from mailflock.learning.synthetic.demo.campaigns import CAMPAIGNS, Campaign, filled
from mailflock.learning.synthetic.mailer import Draft, Mailer
from mailflock.learning.synthetic.people import mail_client
from mailflock.reading.envelope import Envelope
from mailflock.settings import DEFAULT_STREAM
from mailflock.store.submission import Submission

OUTBOUND_STREAM = "outbound"
HISTORY_MINUTES = 170
_DOMAIN = "campus.example"
TRAP = f"old-webmaster@{_DOMAIN}"
# In mails a minute.
_PERSONAL_RATES = {DEFAULT_STREAM: 2.4, OUTBOUND_STREAM: 0.5}
_RAMP_MINUTES = 30


@dataclass(frozen=True, slots=True)
class Arrival:
    time: float
    stream: str
    submission: Submission
    campaign: Campaign | None
    is_reported: bool = False


def arrivals(start: float) -> Iterator[Arrival]:
    """Yields mails in order of time, from before `start` and without end. Every run gets the same."""
    chance = Random(0)
    mailers = {each: Mailer(chance, each.parts, chance.randint(10, 40)) for each in CAMPAIGNS}
    for minute in count(-HISTORY_MINUTES):
        found = []
        for campaign, mailer in mailers.items():
            for time in _times(chance, start + 60 * minute, _rate(campaign, minute)):
                submission = _submission(chance, time, mailer, campaign.draft(chance), campaign)
                found.append(
                    Arrival(time, campaign.stream, submission, campaign, chance.random() < campaign.reported)
                )
        for stream, rate in _PERSONAL_RATES.items():
            for time in _times(chance, start + 60 * minute, rate):
                draft = personal.note(chance, _DOMAIN if stream == OUTBOUND_STREAM else "{site}.example")
                found.append(
                    Arrival(time, stream, _submission(chance, time, mail_client(chance), draft), None)
                )
        yield from sorted(found, key=lambda each: each.time)


def _rate(campaign: Campaign, minute: int) -> float:
    """Returns a campaign's rate in that minute. A campaign that has no end builds up."""
    if not campaign.start <= minute < campaign.until:
        return 0
    share = min(1, (minute + 1 - campaign.start) / _RAMP_MINUTES) if math.isinf(campaign.until) else 1
    return campaign.rate * share


def _times(chance: Random, start: float, rate: float) -> list[float]:
    mails = int(rate * chance.uniform(0.7, 1.3) + chance.random())
    return [start + chance.uniform(0, 60) for _ in range(mails)]


def _submission(
    chance: Random, time: float, mailer: Mailer, draft: Draft, campaign: Campaign | None = None
) -> Submission:
    sender = draft.sender.rpartition("<")[2].rstrip(">")
    is_outbound = sender.endswith(f"@{_DOMAIN}")
    recipient = "{desk}@{site}.example" if is_outbound else f"{{desk}}@{_DOMAIN}"
    recipient = TRAP if campaign and chance.random() < campaign.trapped else recipient
    envelope = Envelope(
        spam=bool(campaign and chance.random() < campaign.flagged),
        mail_from=sender,
        recipients=tuple(filled(chance, recipient) for _ in range(campaign.recipients if campaign else 1)),
        client_address=filled(chance, campaign.clients if campaign else "198.51.100.1{##}"),
        queue_id=f"4{chance.getrandbits(44):011X}",
        server=filled(chance, f"mx{{1|2}}.{_DOMAIN}"),
        user=sender if is_outbound else None,
    )
    return Submission(mailer.write(chance, draft), envelope, datetime.fromtimestamp(time, UTC))
