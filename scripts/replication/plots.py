"""The page's plots."""

from collections.abc import Collection
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from replication.aminer import LINKAGES, TRAININGS
from replication.contenders import DECODERS, TRAINERS
from replication.mail_runs import MATRIX, SIZES, TIMED_SIZES
from replication.mail_sets import SET_SIZE
from replication.results import Key, Results

_MARKERS = "osD^v"


def draw(results: Results, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for size in SIZES:
        axes = _axes(f"Loss a set of {size}")
        _dots(axes, results, TRAINERS, DECODERS, ("loss", size))
        axes.set_ylim(bottom=0)
        _save(axes, folder / f"loss-{size}.svg")

    axes = _axes(f"Wrong pairs a set of {SET_SIZE}")
    _dots(axes, results, TRAINERS, [*DECODERS, MATRIX], ("wrong pairs", SET_SIZE))
    axes.set_ylim(bottom=0)
    _save(axes, folder / "loss-split.svg")

    axes = _axes("Mean CPU seconds")
    for decoder, marker in zip(DECODERS, _MARKERS, strict=False):
        seconds = [results.mean(("decoding seconds", size, decoder)) for size in TIMED_SIZES]
        axes.loglog(TIMED_SIZES, seconds, marker=marker, label=decoder)
    axes.set_xticks(TIMED_SIZES, [f"{size} mails" for size in TIMED_SIZES])
    axes.minorticks_off()
    _save(axes, folder / "decoding-times.svg")

    axes = _axes("Dendrogram purity, %")
    _dots(axes, results, TRAININGS, LINKAGES, ("purity",))
    _save(axes, folder / "purity.svg")


def _axes(label: str) -> Axes:
    axes = Figure(figsize=(8, 2.8), layout="constrained").add_subplot(ylabel=label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="0.9")
    return axes


def _dots(
    axes: Axes, results: Results, groups: Collection[str], series: Collection[str], figure: Key
) -> None:
    for at, name in enumerate(series):
        keys = [(*figure, group, name) for group in groups]
        places = np.arange(len(groups)) + 0.13 * (at - (len(series) - 1) / 2)
        means, errors = [results.mean(key) for key in keys], [results.error(key) for key in keys]
        axes.errorbar(places, means, errors, fmt=_MARKERS[at], markersize=5, label=name)
    axes.set_xticks(range(len(groups)), [group.replace("ssvm-", "ssvm-\n") for group in groups], fontsize=9)


def _save(axes: Axes, path: Path) -> None:
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=9)
    # Text as text keeps the file small, and fixed ids keep it the same from run to run.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mailflock"}):
        figure = axes.get_figure(root=True)
        assert figure is not None
        figure.savefig(path, metadata={"Date": None, "Creator": None})
