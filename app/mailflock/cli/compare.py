"""`mailflock compare`."""

from typing import Annotated

import typer

from mailflock.cli.options import Config, ModelFile, Strictness
from mailflock.errors import InputError
from mailflock.features.models.files import load_model
from mailflock.operations.explaining.evidence import Evidence, evidence_for
from mailflock.pipeline.submission import Submission
from mailflock.reading.fingerprint import Fingerprint
from mailflock.reading.mailboxes.files import first_mails
from mailflock.reading.reading import read_in_groups
from mailflock.settings import Settings, load_settings


def compare(
    one: Annotated[str, typer.Argument(metavar="A.eml", help="A file with one mail.")],
    other: Annotated[str, typer.Argument(metavar="B.eml", help="Another.")],
    model: ModelFile = None,
    strictness: Strictness = None,
    config: Config = None,
) -> None:
    """Say whether two mails are of one batch, and why."""
    settings = load_settings(config, model=model, strictness=strictness)
    loaded = load_model(settings.model).stricter(settings.strictness)
    first, second = _fingerprint(one, settings), _fingerprint(other, settings)
    score = float(loaded.scores(first, [second])[0])
    print("One batch: the score is above 0." if score > 0 else "Not one batch: the score is not above 0.")
    print_evidence(evidence_for(first, second, loaded), score)


def print_evidence(evidence: list[Evidence], score: float) -> None:
    width = max(len(each.part) for each in evidence)
    for each in evidence:
        print(f"{each.weight:+8.2f}  {each.part:{width}}  {each.finding}")
    print(f"{score:+8.2f}  Score")


def _fingerprint(path: str, settings: Settings) -> Fingerprint:
    contents = first_mails(path, settings.max_mail_bytes)
    if len(contents) > 1:
        raise InputError(f"{path} is an mbox or zip of several mails, and `compare` takes one from each file")
    items = [Submission(each) if isinstance(each, bytes) else each for each in contents]
    ((reading,),) = read_in_groups(items, settings.max_mail_bytes)
    if isinstance(reading, InputError):
        raise InputError(f"{path}: {reading}")
    return reading.fingerprint
