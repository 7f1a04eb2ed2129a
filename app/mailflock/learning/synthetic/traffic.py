"""A labelled stream in which all kinds of invented mail are mixed."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from random import Random

from mailflock.learning.synthetic import people, templates
from mailflock.learning.synthetic.gateway import Gateway
from mailflock.learning.synthetic.language import SCRIPTS, Language, between

_TEMPLATES = {
    templates.provider: 7,
    templates.spam_tool: 6,
    templates.circulars: 5,
    templates.lures: 7,
    templates.enclosures: 3,
}


def traffic(mails: int, seed: int) -> list[tuple[bytes, int]]:
    """Returns each mail with the number of its batch."""
    chance, languages = Random(seed), [Language(script) for script in SCRIPTS]
    stream: list[tuple[bytes, int]] = []
    while len(stream) < mails:
        language = languages[0] if chance.random() < 0.5 else chance.choice(languages)
        # Lists pass on spam as well as what people write.
        relayed = b"List-Post: <mailto:list@example.org>\n" if chance.random() < 0.25 else b""
        batches = _at_one_gateway if chance.random() < 0.3 else _related_batches
        for batch in batches(chance, language):
            first = len(stream)
            stream += [(relayed + raw, first) for raw in batch]
    chance.shuffle(stream)
    return stream[:mails]


def write_stream(folder: Path, mails: int = 16_000, seed: int = 0) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rows = ["mail\tbatch\n"]
    for number, (raw, batch) in enumerate(traffic(mails, seed)):
        (folder / f"made-up-{number}.eml").write_bytes(raw)
        rows.append(f"made-up-{number}.eml\t{batch}\n")
    (folder / "labels.tsv").write_text("".join(rows), encoding="utf-8")


def _at_one_gateway(chance: Random, language: Language) -> Iterator[list[bytes]]:
    """Yields too few batches to learn a gateway's banner from. Some copies take another way."""
    gateways = [Gateway.invented(chance, language) for _ in range(chance.choice([1, 1, 2]))]
    gateways += [Gateway()] * (len(gateways) > 1)
    sources = [chance.choice([_related_batches, _short_mail]) for _ in range(chance.choice([1, 1, 2, 4]))]
    for source in sources:
        for batch in islice(source(chance, language), 4 // len(sources)):
            yield [chance.choice(gateways).passed(raw) for raw in batch]


def _short_mail(chance: Random, language: Language) -> Iterator[list[bytes]]:
    """Yields batches of mail so short that a banner is a large part of it."""
    if chance.random() < 0.5:
        return ([raw] for raw in people.letters(chance, language))
    return (list(islice(each, chance.randint(1, 3))) for each in templates.lures(chance, language))


def _related_batches(chance: Random, language: Language) -> Iterator[list[bytes]]:
    if chance.random() < 0.4:
        writers = chance.choice(
            [
                people.colleagues,
                people.strangers,
                people.thread,
                people.author,
                people.author,
                people.reporters,
            ]
        )
        yield from ([raw] for raw in islice(writers(chance, language), chance.randint(3, 6)))
    else:
        (source,) = chance.choices(list(_TEMPLATES), list(_TEMPLATES.values()))
        for template in islice(source(chance, language), chance.randint(2, 4)):
            yield list(islice(template, between(chance, 1, 3)))
