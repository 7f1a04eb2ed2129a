"""Runs atheris, which has to be installed, on one of the parsers. Further options are libFuzzer's.

PYTHONPATH=scripts:tests .venv/bin/python -m hostile.fuzz mail -max_total_time=60
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["mailflock", "authres"], enable_loader_override=False):
    from hostile.parsers import PARSERS

check, seeds = PARSERS[sys.argv[1]]
with tempfile.TemporaryDirectory() as folder:
    for number, seed in enumerate(seeds):
        Path(folder, str(number)).write_bytes(seed)
    atheris.Setup([sys.argv[0], folder, "-timeout=10", *sys.argv[2:]], check)
    atheris.Fuzz()
