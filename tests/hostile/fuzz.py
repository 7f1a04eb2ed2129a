"""Runs atheris on one of the parsers, for `scripts/fuzz`. Further options are libFuzzer's."""

import sys
import tempfile
from pathlib import Path

import atheris

# For these, only the kernel's coverage counts. Python runs several times as fast if it is not watched.
_IN_THE_KERNEL = ("text", "choice", "index")

watched = ["hostile"] if sys.argv[1] in _IN_THE_KERNEL else ["mailflock", "authres"]
with atheris.instrument_imports(include=watched, enable_loader_override=False):
    from hostile.parsers import PARSERS

check, seeds = PARSERS[sys.argv[1]]
with tempfile.TemporaryDirectory() as folder:
    for number, seed in enumerate(seeds):
        Path(folder, str(number)).write_bytes(seed)
    atheris.Setup([sys.argv[0], folder, "-timeout=10", "-len_control=0", *sys.argv[2:]], check)
    atheris.Fuzz()
