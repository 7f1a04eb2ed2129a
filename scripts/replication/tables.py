"""The page's tables of figures."""

from replication.aminer import LINKAGES, TRAININGS
from replication.contenders import DECODERS, TRAINERS
from replication.mail_runs import MATRIX, TIMED_SIZES
from replication.page import table
from replication.results import Results


def losses(results: Results, size: int) -> str:
    rows = (
        [
            trainer,
            *(results.shown(("loss", size, trainer, decoder), 2) for decoder in DECODERS),
            f"{results.mean(('training seconds', size, trainer)):.1f} s",
        ]
        for trainer in TRAINERS
    )
    return table([f"Sets of {size}", *DECODERS, "CPU to train"], rows)


def loss_split(results: Results, size: int) -> str:
    def row(trainer: str) -> list[str]:
        learning = ("wrong pairs", size, trainer, MATRIX)
        added = (results.shown_less(("wrong pairs", size, trainer, each), learning, 2) for each in DECODERS)
        return [
            trainer,
            results.shown(learning, 1),
            *added,
            results.shown(("open triangles", size, trainer), 0),
        ]

    return table(["Trainer", "Learning", *DECODERS, "Open triangles"], map(row, TRAINERS))


def decoding_times(results: Results) -> str:
    def cell(decoder: str, size: int) -> str:
        key = ("decoding seconds", size, decoder)
        return f"{1000 * results.mean(key):,.2f} ({1000 * max(results.values[key]):,.1f})"

    rows = ([decoder, *(cell(decoder, size) for size in TIMED_SIZES)] for decoder in DECODERS)
    return table(["Ours: mean (worst), ms", *(f"{size} mails" for size in TIMED_SIZES)], rows)


def purities(results: Results) -> str:
    rows = (
        [
            training,
            *(results.shown(("purity", training, linkage), 1) for linkage in LINKAGES),
            results.shown(("alpha", training), 2),
        ]
        for training in TRAININGS
    )
    return table(["Training", *LINKAGES, "α"], rows)
