"""What can be checked of the Docker files without an engine."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from mailflock.settings import load_settings

ROOT = Path(__file__).parents[1]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def test_the_image_does_not_run_as_root():
    assert re.findall(r"^USER (\S+)", DOCKERFILE, re.MULTILINE)[-1] not in ("0", "root")


def test_all_that_is_copied_is_in_the_build_context():
    lines = re.findall(r"^COPY (?!--from)(.+) \S+$", DOCKERFILE, re.MULTILINE)
    copied = {name for line in lines for name in line.split()}
    assert copied == set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert [name for name in copied if not (ROOT / name).exists()] == []


def test_the_health_check_follows_the_store(serve, redis_server):
    _, *arguments = json.loads(re.search(r"^HEALTHCHECK .* CMD (.+)", DOCKERFILE, re.MULTILINE)[1])
    variables = os.environ | {"MAILFLOCK_PORT": str(serve("--store", redis_server.url).port)}
    assert subprocess.call([sys.executable, *arguments], env=variables) == 0
    redis_server.kill()
    assert subprocess.call([sys.executable, *arguments], env=variables) == 1


def test_compose_gives_valid_settings(monkeypatch):
    for name, value in SERVICES["mailflock"]["environment"].items():
        required_filled = re.sub(r"\$\{(\w+):\?.*\}", r"\1", value)
        monkeypatch.setenv(name, re.sub(r"\$\{\w+:-(.*)\}", r"\1", required_filled))
    settings = load_settings()
    assert (settings.store, settings.workers, len(settings.all_tokens)) == ("redis://redis:6379/0", 2, 2)
