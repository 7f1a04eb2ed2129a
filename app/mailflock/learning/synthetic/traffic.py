"""A labelled stream of invented mail, of the kinds that the real training streams lack.

Those come from lists, which strip HTML and files, or from 2002 and 2007. So they hardly have unrelated
mails in one frame or over one signature, nor lures in an attached file.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from random import Random

from mailflock.learning.synthetic import people, templates
from mailflock.learning.synthetic.language import SCRIPTS, Language, between

MADE_UP_WEIGHT = 0.15
"""How much a made-up mail counts in training, beside a real one."""
_PERSONAL_SHARE = 0.65
# Each source has its share within its kind.
_WRITERS = {
    people.thread: 3,
    people.colleagues: 2,
    people.author: 3,
    people.letters: 2,
    people.reporters: 2,
    people.strangers: 1,
}
_TEMPLATES = {
    templates.provider: 5,
    templates.lures: 2.5,
    templates.pitches: 1.5,
    templates.spam_tool: 2,
    templates.adverts: 1,
    templates.circulars: 1,
    templates.enclosures: 1,
}


def traffic(mails: int, seed: int) -> list[tuple[bytes, int]]:
    """Returns each mail with the number of its batch."""
    chance, languages = Random(seed), [Language(script) for script in SCRIPTS]
    stream: list[tuple[bytes, int]] = []
    while len(stream) < mails:
        language = languages[0] if chance.random() < 0.5 else chance.choice(languages)
        # Lists pass on spam as well as what people write.
        relayed = b"List-Post: <mailto:list@example.org>\n" if chance.random() < 0.25 else b""
        for batch in _related_batches(chance, language):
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


def _related_batches(chance: Random, language: Language) -> Iterator[list[bytes]]:
    """Yields a few batches that share a mail program, a firm or a provider."""
    if chance.random() < _PERSONAL_SHARE:
        (writers,) = chance.choices(list(_WRITERS), list(_WRITERS.values()))
        yield from ([raw] for raw in islice(writers(chance, language), chance.randint(3, 6)))
    else:
        (source,) = chance.choices(list(_TEMPLATES), list(_TEMPLATES.values()))
        for template in islice(source(chance, language), chance.randint(2, 4)):
            yield list(islice(template, between(chance, 1, 3)))
