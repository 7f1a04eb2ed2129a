"""CPU time and memory of `mailflock scan`, beside rspamd's CPU time."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path


def scan_cost(list_file: Path) -> tuple[float, float]:
    """Milliseconds of CPU a mail, start-up included, and peak memory in MB."""
    command = [sys.executable, "-m", "mailflock", "scan", "--format", "tsv", "--files-from", str(list_file)]
    # Measured by a small parent, as a child's peak memory starts at the size of the one that forked it.
    probe = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    defaults = {name: value for name, value in os.environ.items() if not name.startswith("MAILFLOCK_")}
    seconds, kilobytes = subprocess.check_output(
        [sys.executable, "-c", probe, *command], env=defaults
    ).split()
    return float(seconds) * 1000 / len(list_file.read_text().splitlines()), int(kilobytes) / 1024


def rspamd_cost(harness: str, list_file: Path) -> float:
    """Milliseconds of CPU a mail."""
    output = subprocess.check_output([*shlex.split(harness), str(list_file), "--bench"])
    return float(json.loads(output)["cpu_ms_per_mail"])
