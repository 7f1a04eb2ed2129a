"""The papers' claims, each judged from the results, so that a rerun cannot leave a stale verdict."""

from collections.abc import Iterator
from itertools import product

from replication.aminer import ALL_PAIRS, EXPONENTIAL, LINKAGES, TRAININGS
from replication.contenders import DECODERS, TRAINERS
from replication.mail_runs import MATRIX, SIZES
from replication.mail_sets import SET_SIZE
from replication.page import table
from replication.results import Results

Claim = tuple[str, bool, str]
"""What a paper says, whether we find the same, and what we find."""

_HAIDERS = [trainer for trainer in TRAINERS if trainer != "explink"]


def verdicts(results: Results) -> str:
    claims = (*_on_decoders(results), *_on_trainers(results), *_on_explink(results))
    rows = ([said, "yes" if agreed else "**no**", found] for said, agreed, found in claims)
    return table(["The paper says", "Here", "Measured"], rows)


def _on_decoders(results: Results) -> Iterator[Claim]:
    def against_greedy(decoder: str) -> tuple[int, int, str]:
        signs = [
            results.compared(("loss", size, trainer, decoder), ("loss", size, trainer, "greedy"))
            for size, trainer in product(SIZES, _HAIDERS)
        ]
        worse, better = signs.count(1), signs.count(-1)
        return worse, better, f"worse than greedy in {worse} of {len(signs)} cases, and better in {better}"

    worse, better, found = against_greedy("LP")
    yield "Haider: LP and greedy decoding do equally well", worse + better == 0, f"LP is {found}"
    worse, _, found = against_greedy("sequential")
    most = worse > len(SIZES) * len(_HAIDERS) / 2
    yield "Haider: sequential decoding is significantly worse in most cases", most, f"It is {found}"
    slowest = max(results.values["decoding seconds", SET_SIZE, "LP"])
    yield f"Haider: LP decoding of {SET_SIZE} mails takes minutes", slowest > 60, f"At most {slowest:.2f} s"


def _on_trainers(results: Results) -> Iterator[Claim]:
    seconds = max(results.values["training seconds", SET_SIZE, "ssvm-integrated"])
    yield (
        f"Haider: Problem 2 is intractable on sets of {SET_SIZE}",
        seconds > 3600,
        f"At most {seconds:.1f} s",
    )

    wrong = {trainer: results.mean(("wrong pairs", SET_SIZE, trainer, MATRIX)) for trainer in _HAIDERS}
    others = min(count for trainer, count in wrong.items() if trainer != "pairwise")
    found = f"{wrong['pairwise']:.1f} a set, against {others:.1f} for the best structural SVM"
    yield (
        "Haider: the pairwise SVM has the fewest wrong pairs before decoding",
        wrong["pairwise"] < others,
        found,
    )

    sequential, pairwise = (
        ("open triangles", SET_SIZE, trainer) for trainer in ("ssvm-sequential", "pairwise")
    )
    found = f"{results.mean(sequential):.0f} open triangles a set, against {results.mean(pairwise):.0f}"
    said = "Haider: the sequential SVM's similarities are more transitive than the pairwise SVM's"
    yield said, results.compared(sequential, pairwise) < 0, found

    best = min(DECODERS, key=lambda decoder: results.mean(("wrong pairs", SET_SIZE, "pairwise", decoder)))
    after, before = (("wrong pairs", SET_SIZE, "pairwise", stage) for stage in (best, MATRIX))
    found = f"The best, {best}, changes the wrong pairs by {results.shown_less(after, before, 2)}"
    yield (
        "Haider: no decoder makes up for the pairwise SVM's errors",
        results.compared(after, before) >= 0,
        found,
    )

    structural = [("loss", SET_SIZE, trainer, "greedy") for trainer in _HAIDERS if trainer != "pairwise"]
    rival, pairwise_loss = min(structural, key=results.mean), ("loss", SET_SIZE, "pairwise", "greedy")
    found = f"Its loss less that of the best, {rival[2]}, is {results.shown_less(pairwise_loss, rival, 2)}"
    said = "Haider: the pairwise SVM is only a rough approximation of the structural ones"
    yield said, results.compared(pairwise_loss, rival) > 0, found


def _on_explink(results: Results) -> Iterator[Claim]:
    baseline = max((("purity", ALL_PAIRS, linkage) for linkage in LINKAGES), key=results.mean)
    for training in TRAININGS[1:]:
        ours = ("purity", training, EXPONENTIAL)
        found = f"{results.shown_less(ours, baseline, 1)} points on all pairs at its best, {baseline[2]}"
        said = f"Yadav: training that matches the linkage beats all-pairs training ({training})"
        yield said, results.compared(ours, baseline) > 0, found
    for training in TRAININGS[1:]:
        ours = ("purity", training, EXPONENTIAL)
        fixed = max(
            (("purity", training, each) for each in LINKAGES if each != EXPONENTIAL), key=results.mean
        )
        found = f"{results.shown_less(ours, fixed, 1)} points on {fixed[2]} linkage with the same w"
        said = f"Yadav: learning α can replace choosing the best linkage ({training})"
        yield said, results.compared(ours, fixed) >= 0, found
