"""Sends a test mail through this host's Postfix under a test verdict, and sees whether it is really held.

Only Postfix's hold queue can say that. The service's record serves to explain what went wrong.
"""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from mailflock.cli.checking.finding import Finding
from mailflock.cli.checking.probe_mail import ProbeMail, SmtpServer
from mailflock.cli.programs import postfix
from mailflock.cli.remote.client import Client
from mailflock.cli.remote.held_mail import record_outcome
from mailflock.cli.terminal import say
from mailflock.errors import MailflockError, NotFoundError

SECONDS = 30
"""The service has this long for each answer, and Postfix to move the mail."""
_NOTE = "a test by mailflock check"
# So the verdict also ends if the probe is killed.
_VERDICT_LASTS = "10m"
_RECORD_SECONDS, _SECONDS_BETWEEN_LOOKS = 2, 0.2
_MOVING = {"maildrop", "incoming", "active"}
# Of the test mail's two copies, the first is posted to the service, and the second is sent through Postfix.
_POSTED, _SENT = range(2)


def check_hold(client: Client, stream: str, smtp: str, recipient: str | None) -> Iterator[Finding]:
    if recipient is None:
        yield Finding("skip", "to see that a test mail is really held, give --probe and your address")
        return
    server = SmtpServer.at(smtp)
    postfix.require_root()
    probe = _Probe(client, stream, ProbeMail(recipient, postfix.setting("myhostname")))
    with _stopping_only_afterwards():
        try:
            findings = [probe.run(server)]
        except MailflockError as error:
            findings = [Finding("FAIL", str(error))]
        finally:
            left = probe.clean_up()
        yield from findings + left


class _Probe:
    def __init__(self, client: Client, stream: str, mail: ProbeMail) -> None:
        self._client, self._stream, self._mail = client, stream, mail
        self._batch = self._queue_id = ""
        self._was_held = False

    def run(self, server: SmtpServer) -> Finding:
        self._give_verdict()
        self._queue_id = server.send(self._mail, _SENT)
        # The milter may come after a content filter, and a busy service stores a mail after it has answered.
        _wait_until(lambda: _MOVING.isdisjoint(each.queue_name for each in self._in_the_queue()), SECONDS)
        _wait_until(lambda: bool(self._records(_SENT)), _RECORD_SECONDS)
        record, queued = next(iter(self._records(_SENT)), None), self._in_the_queue()
        if held := [each.queue_id for each in queued if each.queue_name == "hold"]:
            self._was_held = True
            return self._on_held(held[0], record)
        fate = "it waits in the queue" if queued else f"it was passed on to {self._mail.recipient}"
        taken = f"the test mail was NOT held: Postfix took it as {self._queue_id}, and {fate}"
        return Finding("FAIL", f"{taken}; {self._why_not_held(record)}")

    def clean_up(self) -> list[Finding]:
        """Takes each step even if another fails, and returns a finding for each that did."""
        steps: dict[str, Callable[[], None]] = {
            f"lift the verdict on {self._batch}, which lasts {_VERDICT_LASTS}": self._lift_verdict,
            f"delete the mail from {self._mail.sender} from Postfix's queue": self._delete_from_the_queue,
            f"erase the test mails of {self._batch} from mailflock's lists": self._erase,
        }
        failures = []
        for task, step in steps.items() if self._batch else ():
            try:
                step()
            except MailflockError as error:
                failures.append(Finding("FAIL", f"could not {task}: {error}"))
        return failures

    def _give_verdict(self) -> None:
        """Opens a batch with a first copy of the test mail, and gives that batch the verdict."""
        first = self._client.ask("POST", "mails", body=self._mail.copy(_POSTED), stream=self._stream).json()
        if not first["new_batch"]:
            self._client.ask("DELETE", "mails", first["mail_id"])
            raise MailflockError(
                f"the test mail joined {first['batch_id']}, which must get no test verdict; try again"
            )
        self._batch = first["batch_id"]
        verdict = {"action": "hold", "note": _NOTE, "expires_in": _VERDICT_LASTS}
        self._client.ask("PUT", "batches", self._batch, "verdict", body=verdict)

    def _in_the_queue(self) -> list[postfix.Queued]:
        """Finds the test mail, also if Postfix's reply was lost or it has rewritten the sender."""
        return [
            each
            for each in postfix.queued()
            if self._mail.token in each.sender or each.queue_id == self._queue_id
        ]

    def _records(self, copy: int) -> list[Any]:
        return list(self._client.items("mails", q=self._mail.message_id(copy)))

    def _on_held(self, queue_id: str, record: Any) -> Finding:
        held = f"Postfix held the test mail as {queue_id}"
        if not record or record["action"] != "hold":
            return Finding("FAIL", f"{held}, but not at mailflock's word; {self._why_not_held(record)}")
        if (record["queue_id"], (record["server"] or "").lower()) != (queue_id, self._mail.host.lower()):
            known = f"mailflock knows it as {record['queue_id']} on {record['server']}"
            return Finding("FAIL", f"{held} on {self._mail.host}, but {known}; `release` needs both")
        return Finding("ok", f"{held}, and mailflock knows of it")

    def _why_not_held(self, record: Any) -> str:
        if not record:
            return "mailflock never saw it: look at smtpd_milters, and at rspamd's log if you use the plug-in"
        if record["stream"] != self._stream:
            return f"it went to another stream, so give --stream {record['stream']}"
        if record["action"] == "hold":
            return "mailflock answered hold, and the mail server or its filter did not carry that out"
        if record["reason"] == "exempt:network":
            return "its client is in exempt_networks, so give --smtp another address of this host"
        return f"mailflock's action was {record['action']}, with the reason {record['reason']}"

    def _lift_verdict(self) -> None:
        with suppress(NotFoundError):  # It was never given.
            self._client.ask("DELETE", "batches", self._batch, "verdict", note=_NOTE)

    def _delete_from_the_queue(self) -> None:
        postfix.delete([each.queue_id for each in self._in_the_queue()], only_held=False)

    def _erase(self) -> None:
        listed = list(self._client.items("held", "mails", batch_id=self._batch))
        record_outcome(self._client, listed, "deleted" if self._was_held else "gone", _NOTE)
        for each in self._records(_SENT) + self._records(_POSTED):
            self._client.ask("DELETE", "mails", each["mail_id"])


def _wait_until(condition: Callable[[], bool], seconds: float) -> None:
    end = time.monotonic() + seconds
    while not condition() and time.monotonic() < end:
        time.sleep(_SECONDS_BETWEEN_LOOKS)


@contextmanager
def _stopping_only_afterwards() -> Iterator[None]:
    """Puts off signals. A mail that was cut off on its way could be held just after the clean-up."""
    received: list[int] = []

    def put_off(number: int, _: object) -> None:
        received.append(number)
        with suppress(OSError):  # After SIGHUP there may be no terminal.
            say("mailflock: stopping as soon as the probe has cleaned up")

    before = {each: signal.signal(each, put_off) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
        for number in received[:1]:
            signal.raise_signal(number)
