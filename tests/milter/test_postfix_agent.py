"""`mailflock agent` on a real Postfix's hold queue."""

import os
import re
import subprocess
from contextlib import contextmanager

import pytest

from made_up import copy, note
from milter import smtp
from milter.smtp import batch_header, deliver, delivered, offer, on_hold, queued
from servers import MAILFLOCK, environment, run, wait_for

TOKENS = {f"{role}_token": f"token-of-{role}" for role in ("admin", "agent", "helpdesk")}


@pytest.fixture
def own(postfix, serve):
    postfix.run("postsuper", "-d", "ALL", "hold")

    def start():
        service = serve("--milter", smtp.OWN_MILTER, "--store", "memory", milter_deadline="8s", **TOKENS)
        service.headers["Authorization"] = "Bearer token-of-admin"
        return service

    yield start
    postfix.run("postsuper", "-d", "ALL", "hold")


@contextmanager
def agent(postfix, service):
    variables = {"MAIL_CONFIG": postfix.folder / "config", "agent_lock_folder": postfix.folder}
    env = environment(variables | {"url": service.base_url, "agent_token": TOKENS["agent_token"]})
    with subprocess.Popen(
        [*MAILFLOCK, "agent"], env=env | {"MAILFLOCK_AGENT_PROGRAMS": "postfix"}
    ) as process:
        try:
            yield
        finally:
            process.terminate()
    assert process.returncode == 0


def from_afar(service, *arguments, role="admin"):
    """Runs a command in a shell that has no mail server."""
    token = {f"{role}_token": TOKENS[f"{role}_token"]}
    done = run(*arguments, url=service.base_url, PATH=os.devnull, **token)
    return done.stdout + done.stderr


def age_by_minutes(postfix, queue_id):
    file = postfix.folder / "queue/hold" / queue_id
    arrival = re.compile(rb"(?<=T[\x0a-\x11])\d{10}")
    file.write_bytes(arrival.sub(lambda time: b"%d" % (int(time[0]) - 600), file.read_bytes(), 1))


def test_the_agent_finds_held_mail_without_a_record_and_touches_no_mail_but_ours(postfix, own):
    service = own()
    batch = batch_header(deliver(postfix, copy("strays", 0), smtp.OWN))["batch"]
    service.put(f"/v1/batches/{batch}/verdict", json={"action": "hold"}).raise_for_status()
    lost = [queued(offer(copy("strays", number), smtp.OWN)) for number in (1, 2)]
    # This one waits for a host that is down, and the postmaster puts it on hold.
    foreign = queued(offer(note(1), smtp.OWN, recipients=[f"b@{smtp.UNREACHABLE}"]))
    wait_for(lambda: list(postfix.folder.glob(f"queue/deferred/*/{foreign}")))
    postfix.run("postsuper", "-h", foreign)
    for each in (*lost, foreign):
        age_by_minutes(postfix, each)
    service.stop()

    service = own()
    with agent(postfix, service):
        wait_for(lambda: len(service.read("/v1/held/mails")["items"]) == 2)
        listed = service.read("/v1/held/mails")["items"]
        facts = {(each["queue_id"], each["batch_id"], each["reason"], *each["recipients"]) for each in listed}
        assert facts == {(each, batch, "verdict", "b@example.net") for each in lost}
        assert "1 mail released" in from_afar(service, "release", lost[0], role="helpdesk")
        assert batch_header(delivered(postfix, lost[0]))["batch"] == batch
        assert "1 mail deleted" in from_afar(service, "release", batch, "--delete")

        # A client that posts mail can name any queue id.
        batch = service.submit(copy("forged", 0))["batch_id"]
        service.put(f"/v1/batches/{batch}/verdict", json={"action": "hold"}).raise_for_status()
        assert (
            service.submit(copy("forged", 1), queue_id=foreign, server="mx.example.net")["action"] == "hold"
        )
        said = from_afar(service, "release", batch, "--delete")
        assert ("0 mails deleted" in said, "another mail has its queue id" in said) == (True, True)
    assert on_hold(postfix) == {foreign}


def test_the_agent_says_what_it_lacks():
    assert "set agent_token" in run("agent").stderr
    assert "postsuper or doveadm" in run("agent", agent_token="token-of-agent", PATH=os.devnull).stderr
