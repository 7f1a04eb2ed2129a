"""A labelled stream in which all kinds of invented mail are mixed."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from random import Random

from mailflock.synthetic import people, templates
from mailflock.synthetic.language import SCRIPTS, Language, between

_TEMPLATES = {templates.provider: 6, templates.spam_tool: 6, templates.circulars: 3, templates.lures: 1}


def traffic(mails: int, seed: int) -> list[tuple[bytes, int]]:
    """Each mail, with the number of its batch."""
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


def write_stream(folder: Path, mails: int = 9000, seed: int = 0) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rows = ["mail\tbatch\n"]
    for number, (raw, batch) in enumerate(traffic(mails, seed)):
        (folder / f"made-up-{number}.eml").write_bytes(raw)
        rows.append(f"made-up-{number}.eml\t{batch}\n")
    (folder / "labels.tsv").write_text("".join(rows), encoding="utf-8")


def _related_batches(chance: Random, language: Language) -> Iterator[list[bytes]]:
    if chance.random() < 0.4:
        writers = chance.choice([*[people.colleagues, people.strangers] * 2, people.thread])
        yield from ([raw] for raw in islice(writers(chance, language), chance.randint(3, 6)))
    else:
        (source,) = chance.choices(list(_TEMPLATES), list(_TEMPLATES.values()))
        for template in islice(source(chance, language), chance.randint(2, 4)):
            yield list(islice(template, between(chance, 1, 3)))
