"""Users' forwards to the documented alias, which a real Postfix pipes to `mailflock report`."""

import os
import re
import sys
from pathlib import Path

import pytest

from made_up import copy
from milter import smtp
from milter.smtp import batch_header, deliver, logged, offer, queued
from servers import run, wait_for

PAGE = Path(__file__).parents[2] / "docs/evidence.md"
ALIAS = f"report-spam@{smtp.WITH_ALIASES}"


@pytest.fixture
def settings_file(postfix, service):
    """Sets the alias up as the docs say, with the test's own folder for /etc."""
    page = PAGE.read_text().replace("/etc/", f"{postfix.folder}/")
    page = page.replace("/opt/mailflock/bin", str(Path(sys.executable).parent))
    postfix.run("sh", "-ec", re.search(r"^install .*", page, re.MULTILINE)[0])
    alias = re.search(r'^report-spam: .*--config (\S+)"', page, re.MULTILINE)
    (postfix.folder / "config/aliases").write_text(alias[0] + "\n")
    postfix.run("postalias", f"hash:{postfix.folder}/config/aliases")
    Path(alias[1]).write_text(f'url = "{service.base_url}"\n')
    return Path(alias[1])


def forward(template, user):
    head = f"From: {user}\nMessage-ID: <{template}.{user}>\nSubject: Fwd: odd\nContent-Type: message/rfc822"
    return head.encode() + b"\n\n" + copy(template, 0)


def reporters(service, batch):
    return [each["reporter"] for each in service.read(f"/v1/batches/{batch}/reports")["items"]]


def test_a_report_waits_while_the_settings_cannot_be_read_and_then_counts(postfix, service, settings_file):
    batch, mode = batch_header(deliver(postfix, copy("waits", 0)))["batch"], settings_file.stat().st_mode
    settings_file.chmod(0)
    queue_id = queued(offer(forward("waits", "kim@example.net"), recipients=[ALIAS], LOGIN="kim"))
    first_try = logged(postfix, rf"{queue_id}: .*status=(\w+) (.*)")
    assert (first_try[1], "cannot read the settings file" in first_try[2]) == ("deferred", True)
    settings_file.chmod(mode)
    wait_for(lambda: list(postfix.folder.glob(f"queue/deferred/*/{queue_id}")))
    postfix.run("postqueue", "-i", queue_id)
    logged(postfix, f"{queue_id}: .*status=sent")
    assert reporters(service, batch) == ["kim"]


def test_after_a_content_filter_a_report_counts_for_the_user_who_logged_in(postfix, service, settings_file):
    batch = batch_header(deliver(postfix, copy("screened", 0)))["batch"]
    raw = forward("screened", "lee@example.net")
    first = queued(offer(raw, smtp.FILTERED_ONCE, recipients=[ALIAS], LOGIN="lee"))
    second = logged(postfix, rf"{first}: .*queued as (\w+)")[1]
    assert logged(postfix, rf"{second}: .*status=(\w+)")[1] == "sent"
    assert reporters(service, batch) == ["lee"]


def test_a_stranger_cannot_report_in_the_name_of_a_user_who_wrote_to_them(postfix, service, settings_file):
    batch, raw = (
        batch_header(deliver(postfix, copy("replay", 0)))["batch"],
        forward("replay", "jo@example.net"),
    )
    queued(offer(raw, recipients=["stranger@example.com"], LOGIN="jo"))
    queue_id = queued(offer(raw, recipients=[ALIAS]))
    outcome = logged(postfix, rf"{queue_id}: .*status=(\w+) (.*)")
    assert (outcome[1], "logged in" in outcome[2], reporters(service, batch)) == ("bounced", True, [])


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ([], os.EX_NOPERM),
        (["--reporter", "kim"], os.EX_DATAERR),
        (["--reporter", "kim", "--stream", "mistyped"], os.EX_TEMPFAIL),
        (["--reporter", "kim", "--url", "http://127.0.0.1:1"], os.EX_TEMPFAIL),
    ],
)
def test_only_a_fault_of_the_forward_itself_bounces_it(shared_service, tmp_path, flags, status):
    (tmp_path / "forward").write_text("no mail\n")
    done = run("report", "spam", tmp_path / "forward", *flags, url=shared_service().base_url)
    assert done.returncode == status, done.stderr
