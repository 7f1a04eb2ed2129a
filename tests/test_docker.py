"""What can be checked of the files for Docker, systemd, pip and Prometheus, without those programs."""

import json
import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.version import Version

from mailflock.cli import server
from mailflock.settings import Settings, load_settings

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


def test_compose_and_systemd_wait_for_the_slowest_stop():
    # Requests, then the milter's mails, then the late records' last try, and the commit in hand.
    slowest = 2 * server._SHUTDOWN_SECONDS + 2 * Settings().store_timeout
    unit = (ROOT / "deploy/mailflock.service").read_text()
    assert int(SERVICES["mailflock"]["stop_grace_period"].removesuffix("s")) > slowest
    assert int(re.search(r"^TimeoutStopSec=(\d+)", unit, re.MULTILINE)[1]) > slowest


def test_an_install_gets_no_later_uvicorn_than_the_one_whose_internals_we_test():
    wanted = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    allowed, tested = (
        next(each.specifier for each in wanted if each.name == "uvicorn"),
        Version(version("uvicorn")),
    )
    assert tested in allowed
    assert f"{tested.major}.{tested.minor + 1}" not in allowed


def test_the_job_for_prometheus_sends_the_token_that_the_metrics_need(serve):
    (job,) = yaml.safe_load((ROOT / "deploy/prometheus.yml").read_text())["scrape_configs"]
    assert job["authorization"]["credentials_file"] in (ROOT / "docs/running.md").read_text()
    service = serve("--store", "memory", submit_token="for-prometheus")
    service.forget_token()
    assert service.get("/metrics").status_code == 401
    assert service.get("/metrics", headers={"Authorization": "Bearer for-prometheus"}).status_code == 200
