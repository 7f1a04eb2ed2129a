"""`mailflock check --probe` when the mail is not held, or the probe is disturbed."""

import re
import signal

import pytest

from mailflock.cli.checking.probe import check_hold
from mailflock.cli.checking.probe_mail import ProbeMail, SmtpServer
from mailflock.cli.remote.client import Client
from mailflock.errors import InputError
from milter import smtp


@pytest.fixture
def probe(postfix, service, monkeypatch):
    """Runs the probe, sees that it has left nothing, and returns its one finding."""
    monkeypatch.setenv("MAIL_CONFIG", str(postfix.folder / "config"))

    def state():
        # A batch's rate falls as time passes.
        verdicts = [each | {"rate": None} for each in service.read("/v1/verdicts")["items"]]
        lists = [verdicts, service.read("/v1/held/mails")]
        return smtp.on_hold(postfix), lists, service.read("/v1/mails", q="mailflock probe")["items"]

    def run(port, stream="default"):
        before, client = state(), Client(None, str(service.base_url))
        try:
            (finding,) = check_hold(client, stream, f"127.0.0.1:{port}", "b@example.net")
        finally:
            assert state() == before
        return finding

    return run


@pytest.mark.parametrize(
    ("port", "stream", "cause"),
    [(smtp.WAY_BACK, "default", "never saw it"), (smtp.USUAL, "outbound", "give --stream default")],
)
def test_a_mail_that_was_delivered_is_a_failure_with_its_cause(postfix, probe, port, stream, cause):
    level, text = probe(port, stream)
    assert (level, cause in text) == ("FAIL", True)
    assert b"should have been held" in smtp.delivered(
        postfix, re.search(r"NOT held.* as (\w+), and it was passed on", text)[1]
    )


def test_a_hold_after_a_content_filter_is_seen(probe):
    assert probe(smtp.FILTERED_FIRST).level == "ok"


def test_a_mail_server_that_is_down_is_a_failure(probe):
    level, text = probe(1)
    assert (level, "cannot send the test mail" in text) == ("FAIL", True)


@pytest.fixture
def _interruptible():
    """A shell starts a job in the background with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("_interruptible")
def test_an_interrupt_waits_until_the_held_mail_and_the_verdict_are_gone(postfix, probe, monkeypatch):
    send, queue_ids = SmtpServer.send, []

    def send_and_interrupt(*arguments):
        queue_ids.append(send(*arguments))
        assert queue_ids[0] in smtp.on_hold(postfix)
        signal.raise_signal(signal.SIGINT)
        return queue_ids[0]

    monkeypatch.setattr(SmtpServer, "send", send_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        probe(smtp.USUAL)


def test_what_a_killed_probe_has_left_does_not_disturb_the_next(service, probe):
    batch = service.submit(ProbeMail("b@example.net", "mx.example.net").copy(0))["batch_id"]
    service.put(f"/v1/batches/{batch}/verdict", json={"action": "hold"}).raise_for_status()
    assert probe(smtp.USUAL).level == "ok"


@pytest.mark.parametrize("recipient", ["", "you", "a@example.net, b@example.net", "a@example.net>\r\nRSET"])
def test_the_recipient_is_one_bare_address(recipient):
    with pytest.raises(InputError, match="one bare address"):
        ProbeMail(recipient, "mx.example.net")
