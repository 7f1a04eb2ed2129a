"""`mailflock models`. These commands open the store themselves, so they work while the service is down."""

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mailflock.cli.terminal import Config, ModelFile, Strictness, print_rows, say
from mailflock.display import inert
from mailflock.errors import InputError
from mailflock.settings import Settings, load_settings

if TYPE_CHECKING:
    from mailflock.learning.retraining.comparison import Comparison
    from mailflock.learning.retraining.live_store import LiveStore

app = typer.Typer(name="models", help="List, publish and roll back a store's models.", no_args_is_help=True)

StoreUrl = Annotated[str | None, typer.Option("--store", metavar="URL", help="The service's store.")]
Force = Annotated[bool, typer.Option("--force", help="Go ahead even if the new model is worse.")]
Note = Annotated[str, typer.Option(metavar="TEXT", help="For the list of models.", show_default=False)]


@app.command("list")
def show(store: StoreUrl = None, config: Config = None) -> None:
    """List the models, the latest first."""
    from mailflock.features.models.published import CONFIGURED

    with _opened(load_settings(config, store=store)) as live:
        in_use, served = live.in_use(), live.configuration()
    states = {in_use.number: "in use"} | dict.fromkeys(in_use.refusals, "refused")
    rows = [
        (
            e.number,
            states.get(e.number),
            time.strftime("%F %R", time.gmtime(e.time)),
            e.by,
            e.replaced,
            e.note,
        )
        for e in reversed(in_use.catalogue.publications)
    ]
    name = served.model if served else live.settings.model or "default"
    configured = (CONFIGURED, states.get(CONFIGURED), "", "", "", name)
    print_rows(("Model", "State", "Published (UTC)", "By", "Replaced", "Note"), [*rows, configured], "")
    for refusal in in_use.refusals.values():
        say(refusal)


@app.command()
def publish(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="From `train`, or from `retrain --out`.")],
    force: Force = False,
    note: Note = "",
    store: StoreUrl = None,
    model: ModelFile = None,
    strictness: Strictness = None,
    config: Config = None,
) -> None:
    """Switch every worker to a model, unless it is worse on the regression set."""
    from mailflock.features.models.files import load_model
    from mailflock.learning.retraining.candidate import origin_of
    from mailflock.learning.retraining.comparison import Comparison
    from mailflock.learning.retraining.regression_set import RegressionSet

    new, settings = load_model(file), load_settings(config, store=store, model=model, strictness=strictness)
    with _opened(settings) as live:
        old = live.as_served()
        origin = origin_of(load_model(settings.model))
        models = (each.stricter(settings.strictness) for each in (old.model, new, origin))
        comparison = Comparison.regression(RegressionSet.load().tests, *models)
        check_not_worse([comparison], comparison.objections, force)
        say_published(live.publish(new, old, note or file.name))


@app.command()
def rollback(
    number: Annotated[
        int | None,
        typer.Argument(
            metavar="[NUMBER]", min=0, help="Any listed model.", show_default="the one in use before"
        ),
    ] = None,
    store: StoreUrl = None,
    config: Config = None,
) -> None:
    """Switch every worker back to an earlier model."""
    with _opened(load_settings(config, store=store)) as live:
        chosen = live.roll_back(number)
    print(
        f"Workers switch to {f'model {chosen}' if chosen else 'the model in their settings'} within seconds."
    )


@app.command()
def export(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Where to write it.")],
    store: StoreUrl = None,
    config: Config = None,
) -> None:
    """Write the published model in use to a file, for --model."""
    from mailflock.features.models.files import save_model

    with _opened(load_settings(config, store=store)) as live:
        in_use = live.in_use()
    if not in_use.number:
        raise InputError("no published model is in use")
    save_model(in_use.model, file)
    print(inert(f"Wrote model {in_use.number} to {file}."))


def check_not_worse(comparisons: Sequence["Comparison"], objections: Sequence[str], force: bool) -> None:
    """Prints the comparisons, and refuses a model that has objections unless it is forced."""
    rows = [
        (each.name, mistake, f"{count:,}", f"{old:,}", f"{new:,}")
        for each in comparisons
        for mistake, count, old, new in zip(
            ("wrongly joined", "missed"), (each.apart, each.together), each.old, each.new, strict=True
        )
        if count
    ]
    print_rows(("Judged on", "Mistake", "Out of", "Old", "New"), rows, "")
    worse = f"new model is worse: {'; '.join(objections)}."
    if objections and not force:
        raise InputError(f"the {worse} Nothing was published; --force overrides this")
    print(f"The {worse}" if objections else "The new model passes.")


def name_of(number: int, settings: Settings) -> str:
    return f"model {number}" if number else str(settings.model or "the default model")


def say_published(number: int) -> None:
    print(
        f"Published as model {number}. Workers switch within seconds; `mailflock models rollback` undoes it."
    )


def _opened(settings: Settings) -> AbstractContextManager["LiveStore"]:
    from mailflock.learning.retraining.live_store import live_store

    return live_store(settings)
