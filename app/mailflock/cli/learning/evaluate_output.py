"""The figures of `mailflock evaluate`, for people and for programs."""

import json
from dataclasses import asdict
from typing import NamedTuple

from mailflock.learning.evaluation.decoders import Decoding
from mailflock.learning.evaluation.run import Evaluation
from mailflock.learning.training.options import Decoder, TreeLinkage


class Figure(NamedTuple):
    name: str
    value: str
    meaning: str


def figures(result: Evaluation) -> list[Figure]:
    found = result.accuracy
    caught = f"{part(found.caught, found.repeats):,} of {found.repeats:,}"
    joined = f"{part(found.personal_joined, found.personal):,} of {found.personal:,}"
    return [
        Figure("mails", f"{found.mails:,}", "labelled mails"),
        Figure("caught", percent(found.caught, found.repeats), f"{caught} repeats met an earlier copy"),
        Figure(
            "personal_joined",
            percent(found.personal_joined, found.personal),
            f"{joined} personal mails were joined",
        ),
        Figure("b3_f1", f"{found.b3_f1:.4f}", "harmonic mean of precision and recall"),
        Figure(
            "b3_precision", f"{found.b3_precision:.4f}", "share of a mail's found batch that belongs there"
        ),
        Figure("b3_recall", f"{found.b3_recall:.4f}", "share of a mail's labelled batch found with it"),
        Figure("pair_f1", f"{found.pair_f1:.4f}", "F1 over pairs of mails, where large batches dominate"),
        Figure("rand_loss", f"{result.rand_loss:.6f}", "share of pairs wrongly joined or parted"),
        Figure(
            "normalised_loss",
            f"{result.normalised_loss:.4f}",
            "a mail's wrong pairs, weighed by 1 / batch size",
        ),
        Figure(
            "dendrogram_purity",
            f"{result.dendrogram_purity:.4f}",
            "fit of the whole tree; makes no allowance for families",
        ),
    ]


def part(share: float, whole: int) -> int:
    return round(share * whole)


def percent(share: float, whole: int) -> str:
    return f"{share:.2%}" if whole else "n/a"


def described(decoding: Decoding) -> str:
    if decoding.decoder is not Decoder.HAC:
        return str(decoding.decoder)
    alpha = f" (alpha {decoding.tree_alpha:g})" if decoding.linkage is TreeLinkage.EXPONENTIAL else ""
    return f"hac with {decoding.linkage} linkage{alpha}"


def print_table(result: Evaluation) -> None:
    print(f"Decoder {described(result.decoding)}, strictness {result.strictness:g}\n")
    for name, value, meaning in figures(result):
        print(f"{name:<17} {value:>8}  {meaning}")


def print_json(result: Evaluation) -> None:
    decoding = result.decoding
    fields = asdict(result.accuracy) | {
        "rand_loss": result.rand_loss,
        "normalised_loss": result.normalised_loss,
        "dendrogram_purity": result.dendrogram_purity,
        "decoder": decoding.decoder,
        "linkage": decoding.linkage,
        "alpha": decoding.tree_alpha if decoding.linkage is TreeLinkage.EXPONENTIAL else None,
        "strictness": result.strictness,
        "notes": result.notes,
    }
    print(json.dumps(fields))
