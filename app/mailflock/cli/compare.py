"""`mailflock compare`."""

from typing import Annotated

import msgspec
import typer

from mailflock.cli.remote.explain import print_evidence
from mailflock.cli.terminal import Config, ModelFile, Strictness
from mailflock.errors import InputError
from mailflock.settings import load_settings


def compare(
    one: Annotated[str, typer.Argument(metavar="A.eml", help="A file with one mail.")],
    other: Annotated[str, typer.Argument(metavar="B.eml", help="Another.")],
    model: ModelFile = None,
    strictness: Strictness = None,
    config: Config = None,
) -> None:
    """Say whether two mails are of one batch, and why."""
    from mailflock.features.explanations.evidence import evidence_for
    from mailflock.features.models.files import load_model
    from mailflock.reading.mailboxes.files import first_mails
    from mailflock.reading.reading import read
    from mailflock.store.submission import Submission, member_of

    settings = load_settings(config, model=model, strictness=strictness)
    loaded = load_model(settings.model).stricter(settings.strictness)
    members = []
    for path in (one, other):
        contents = first_mails(path, settings.max_mail_bytes)
        if len(contents) > 1:
            raise InputError(f"{path} is an mbox or zip of several mails; `compare` takes one from each file")
        try:
            if isinstance(raw := contents[0], InputError):
                raise raw
            (reading := read(raw, settings.max_mail_bytes)).open_files()
            members.append(member_of(Submission(raw), reading, reading.sketch(), settings, 0))
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
    first, second = members
    score = float(loaded.scores(first.fingerprint, [second.fingerprint])[0])
    print("One batch: the score is above 0." if score > 0 else "Not one batch: the score is not above 0.")
    print_evidence(msgspec.to_builtins(evidence_for(first, second, loaded)), score)
