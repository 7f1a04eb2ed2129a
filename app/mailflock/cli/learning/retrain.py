"""`mailflock retrain`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from mailflock.cli.learning.train import LABELS, Mails, labels_in
from mailflock.cli.models import Force, Note, StoreUrl, check_not_worse, name_of, say_published
from mailflock.cli.terminal import Config, ModelFile, Strictness
from mailflock.display import counted, inert
from mailflock.errors import InputError
from mailflock.settings import load_settings


def retrain(
    labels: Annotated[list[Path] | None, LABELS] = None,
    mails: Mails = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only compare.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the model here instead of publishing it.")
    ] = None,
    force: Force = False,
    note: Note = "",
    store: StoreUrl = None,
    model: ModelFile = None,
    strictness: Strictness = None,
    config: Config = None,
) -> None:
    """Fit the model in use to the corrections, and publish it unless it is worse."""
    from mailflock.features.models.files import check_writable, load_model, save_model
    from mailflock.learning.labelled.streams import read_stream
    from mailflock.learning.retraining.candidate import origin_of, retrained
    from mailflock.learning.retraining.lessons import from_corrections, from_labels
    from mailflock.learning.retraining.live_store import live_store
    from mailflock.learning.retraining.regression_set import RegressionSet
    from mailflock.learning.training.progress import unseen

    if not find_spec("scipy"):
        raise InputError('retraining needs SciPy: in a clone of mailflock, run pip install ".[train]"')
    if mails and not labels:
        raise InputError("--mails says where labelled mails are, and needs --labels")
    if out and dry_run:
        raise InputError("--dry-run writes nothing, so leave out either that or --out")
    if out:
        check_writable(out)
    settings = load_settings(config, store=store, model=model, strictness=strictness)
    with live_store(settings) as live:
        old = live.as_served()
        streams = [read_stream(each, unseen) for each in labels_in(labels or [], mails)]
        corrections = from_corrections(live.corrections(), old.model)
        labelled = [lesson for each in streams for lesson in from_labels(each, old.model)]
        origin = origin_of(load_model(settings.model))
        new = retrained(old.model, corrections, labelled, RegressionSet.load(), settings.strictness, origin)

        learned = counted(len(corrections), "correction", "corrections")
        if new.new_corrections < len(corrections):
            learned += f" ({new.new_corrections:,} new)"
        if streams:
            learned += f" and {counted(sum(map(len, streams)), 'labelled mail', 'labelled mails')}"
        print(inert(f"Retrained {name_of(old.number, settings)} on {learned}."))
        check_not_worse(new.comparisons, new.objections, force)
        if out:
            save_model(new.model, out)
            print(inert(f"Wrote {out}. Nothing was published."))
        elif dry_run:
            print("Nothing was published, as this is a dry run.")
        else:
            say_published(live.publish(new.model, old, note or f"retrained on {learned}"))
