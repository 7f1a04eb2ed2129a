"""Endless supplies of made-up mail, and filling a window with them."""

from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random

from mailflock.admission.arrival import Assignment
from mailflock.detector import Detector
from mailflock.learning.synthetic import people, templates
from mailflock.learning.synthetic.demo.campaigns import CAMPAIGNS
from mailflock.learning.synthetic.language import SCRIPTS, Language, filled
from mailflock.learning.synthetic.mailer import Draft, Mailer
from mailflock.reading.envelope import Envelope
from mailflock.store.submission import Submission

_FOOTER_WORDS = 60


def varied(seed: int) -> Iterator[bytes]:
    """Yields mail from ever new writers, clients and templates, in five scripts. Most is in no batch."""
    chance, languages = Random(seed), [Language(script) for script in SCRIPTS]
    while True:
        language = chance.choice([languages[0], chance.choice(languages)])
        if chance.random() < 0.05:
            yield from islice(next(templates.provider(chance, language)), chance.randint(2, 20))
        else:
            writers = chance.choice([people.colleagues, people.strangers, people.thread])
            yield from islice(writers(chance, language), chance.randint(1, 10))


def of_one_shape() -> Iterator[bytes]:
    """Yields personal mail from one mail client, in plain text and HTML, all with one unmarked footer."""
    chance, language = Random(0), Language("english")
    client = _WithFooter(chance, language.paragraphs(chance, _FOOTER_WORDS))
    while True:
        yield from islice(people.strangers(chance, language, client), 500)


class _WithFooter(Mailer):
    def __init__(self, chance: Random, footer: list[str]) -> None:
        super().__init__(chance, "both", frame_elements=6)
        self._footer = footer

    def write(self, chance: Random, draft: Draft) -> bytes:
        draft.paragraphs += self._footer
        return super().write(chance, draft)


def of_one_campaign() -> Iterator[bytes]:
    chance = Random(0)
    mailer = Mailer(chance, CAMPAIGNS[0].parts, frame_elements=20)
    while True:
        yield mailer.write(chance, CAMPAIGNS[0].draft(chance))


def envelope(chance: Random) -> Envelope:
    return Envelope(
        mail_from=filled(chance, "zzzzzzzz@zzzzzzzz.example"),
        recipients=(filled(chance, "zzzzzzzz@example.org"),),
        client_address=f"198.51.100.{chance.randrange(256)}",
        queue_id=f"{chance.getrandbits(56):014X}",
        server="mx1.example.org",
    )


def submitted(detector: Detector, mails: Iterable[bytes]) -> Iterator[Assignment]:
    """Submits each mail with an envelope, as a mail server would, and yields its assignment."""
    chance = Random()
    for _, outcome in detector.submit_all(Submission(raw, envelope(chance)) for raw in mails):
        if not isinstance(outcome, Assignment):
            raise outcome
        yield outcome
