"""Commands that need no model start without the libraries that take long to load."""

import re
import subprocess
import sys

import pytest

from made_up import copy
from servers import environment

HEAVY = {"numpy", "PIL", "fastapi", "uvicorn", "scipy", "redis"}


def heavy_imports_of(*arguments, **variables):
    command = [sys.executable, "-X", "importtime", "-m", "mailflock", *arguments]
    done = subprocess.run(command, env=environment(variables), capture_output=True, text=True, timeout=60)
    imported = set(re.findall(r"^import time:.*\| +(\S+)$", done.stderr, re.MULTILINE))
    assert (done.returncode, "typer" in imported) == (0, True), done.stderr[-2000:]
    return HEAVY & imported


@pytest.mark.parametrize("option", ["--help", "--version"])
def test_help_and_the_version_load_nothing_heavy(option):
    assert heavy_imports_of(option) == set()


def test_commands_that_only_ask_the_service_load_nothing_heavy(service):
    """`--help` covers what every command imports at the start. These three do the most after that."""
    batch = [service.submit(copy(1, number), queue_id=f"4Q{number}") for number in range(2)][-1]["batch_id"]
    service.put(f"/v1/batches/{batch}/verdict", json={"action": "hold"}).raise_for_status()
    for arguments in (["explain", "4Q1"], ["incident", batch], ["recall", batch, "--doveadm", "true"]):
        assert heavy_imports_of(*arguments, port=service.port) == set(), arguments
