"""What a trial shows, in Markdown."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from statistics import fmean

from mailflock.learning.labelled.streams import LabelledStream
from mailflock.learning.retraining.fitting import Pull
from replication.page import table
from retraining_study.trial import Errors, Trial, whole_stream

_PULLS = [Pull(*each) for each in product((0.1, 0.3, 1, 3), (0.3, 1), (0.25, 1))]


def outcome(trial: Trial, name: str, other: LabelledStream, other_name: str) -> str:
    candidate, kinds = trial.candidate(), Counter(each.kind for each in trial.corrections)
    old, new, half = trial.model, candidate.model, f"{name}, second half"
    rows = [
        (half, "No corrections", trial.second_half(old, corrected=False)),
        (half, "Pins alone", trial.second_half(old, corrected=True)),
        (half, "Retrained model alone", trial.second_half(new, corrected=False)),
        (half, "Both", trial.second_half(new, corrected=True)),
        (other_name, "Old model", whole_stream(other, old)),
        (other_name, "Retrained model", whole_stream(other, new)),
    ]
    judged = "; ".join(f"{c.name.lower()} {sum(c.old)} → {sum(c.new)}" for c in candidate.comparisons)
    return (
        f"Splits: {kinds['split']}. Merges: {kinds['merge']}. Confirmations: {kinds['confirm']}."
        f" `retrain` {'refuses' if candidate.objections else 'passes'} the model.\nIts counts of mistakes:"
        f" {judged}.\n\n"
        + table(
            ("Mail", "With", "B³ F1", "Mails missed", "Mails wrongly joined"),
            [(mail, how, *_cells(errors)) for mail, how, errors in rows],
        )
        + "\n\n"
        + _finding(*(errors for _, _, errors in rows), other_name=other_name)
    )


def tuning(trials: dict[str, Trial]) -> str:
    """Returns a table of B³ F1, misses and wrong joins on each second half, by the retrained model alone."""

    def rows() -> Iterator[Sequence[str]]:
        for pull in (None, *_PULLS):
            found = [
                each.second_half(each.fitted_with(pull) if pull else each.model, corrected=False)
                for each in trials.values()
            ]
            name = f"{pull.c}, {pull.anchor}, {pull.margin}" if pull else "Not retrained"
            yield name, *(" / ".join(_cells(each)) for each in found), f"{fmean(e.b3_f1 for e in found):.4f}"

    return table(("C, A, margin", *trials, "Mean B³ F1"), rows())


def _finding(*found: Errors, other_name: str) -> str:
    """Puts the figures into words, so that the words cannot go stale while the figures move."""
    before, pins, _, both = (each.missed + each.joined for each in found[:4])
    if both >= before:
        gain = "**The corrections do not lower the error**"
    elif both >= pins:
        gain = "**The error falls, but only through the pins**"
    else:
        gain = "**The error falls, and retraining adds to what the pins do**"
    return (
        f"{gain}. Mails in error: {before} with no corrections, {pins} with pins, {both} with both.\n"
        f"On {other_name}, B³ F1 changes by {found[5].b3_f1 - found[4].b3_f1:+.4f}."
    )


def _cells(errors: Errors) -> tuple[str, ...]:
    return f"{errors.b3_f1:.4f}", str(errors.missed), str(errors.joined)
