"""A labelled stream in which all kinds of invented mail are mixed."""

from collections.abc import Iterator
from itertools import islice
from random import Random

from mailflock.made_up import people, templates
from mailflock.made_up.language import SCRIPTS, Language, between


def traffic(mails: int, seed: int) -> list[tuple[bytes, int]]:
    """Each mail, with the number of its batch."""
    chance, languages = Random(seed), [Language(script) for script in SCRIPTS]
    stream: list[tuple[bytes, int]] = []
    while len(stream) < mails:
        language = languages[0] if chance.random() < 0.5 else chance.choice(languages)
        for batch in _related_batches(chance, language):
            first = len(stream)
            stream += [(raw, first) for raw in batch]
    chance.shuffle(stream)
    return stream[:mails]


def _related_batches(chance: Random, language: Language) -> Iterator[list[bytes]]:
    if chance.random() < 0.4:
        writers = chance.choice([people.colleagues, people.colleagues, people.strangers, people.thread])
        yield from ([raw] for raw in islice(writers(chance, language), chance.randint(4, 10)))
    else:
        source = chance.choice([templates.provider, templates.provider, templates.spam_tool])
        for template in islice(source(chance, language), chance.randint(2, 4)):
            yield list(islice(template, between(chance, 1, 5)))
