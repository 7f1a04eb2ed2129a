"""The probe's test mail, and its way to the mail server."""

import random
import re
import secrets
import smtplib
import string
from contextlib import closing, suppress
from dataclasses import dataclass, field
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate
from typing import NamedTuple, Self

from mailflock.errors import InputError, MailflockError
from mailflock.settings.names import host_and_port

_ADDRESS = re.compile(r"[\w.+=%'-]+@[\w.-]+", re.ASCII)
_QUEUE_ID = re.compile(r"queued as (\w+)")
# This is well above the time that Postfix's milters usually get for a mail.
_SECONDS = 60
_LINES, _WORDS_A_LINE = 30, 9


@dataclass(frozen=True)
class ProbeMail:
    """A mail of random words, so that no other mail joins its batch, not even that of another probe."""

    recipient: str
    host: str
    token: str = field(default_factory=lambda: secrets.token_hex(8))

    def __post_init__(self) -> None:
        if not _ADDRESS.fullmatch(self.recipient):
            raise InputError(
                f"--probe takes one bare address, such as you@example.org, not {self.recipient!r}"
            )

    @property
    def sender(self) -> str:
        return f"mailflock-probe-{self.token}@{self.host}"

    def message_id(self, copy: int) -> str:
        return f"<{self.token}.{copy}@{self.host}>"

    def copy(self, number: int) -> bytes:
        chance, mail = random.Random(self.token), EmailMessage(SMTP)

        def words(count: int) -> str:
            lengths = chance.choices(range(3, 8), k=count)
            return " ".join("".join(chance.choices(string.ascii_lowercase, k=each)) for each in lengths)

        mail["From"], mail["To"], mail["Subject"] = self.sender, self.recipient, f"mailflock probe {words(4)}"
        mail["Date"], mail["Message-ID"] = formatdate(localtime=True), self.message_id(number)
        lines = [words(_WORDS_A_LINE) for _ in range(_LINES)]
        mail.set_content("\n".join(["This test by `mailflock check` should have been held.", "", *lines]))
        return mail.as_bytes()


class SmtpServer(NamedTuple):
    host: str
    port: int

    @classmethod
    def at(cls, address: str) -> Self:
        try:
            return cls(*host_and_port(address))
        except ValueError:
            raise InputError(f"--smtp takes HOST:PORT, such as 127.0.0.1:25, not {address!r}") from None

    def send(self, mail: ProbeMail, copy: int) -> str:
        """Sends a copy of the mail, and returns its queue id."""
        try:
            with closing(smtplib.SMTP(self.host, self.port, mail.host, _SECONDS)) as session:
                session.ehlo_or_helo_if_needed()
                _accepted(session.mail(mail.sender))
                # The sender has no mailbox to take a bounce.
                _accepted(session.rcpt(mail.recipient, ["NOTIFY=NEVER"] * session.has_extn("dsn")))
                reply = _accepted(session.data(mail.copy(copy)))
                with suppress(OSError):
                    session.quit()
        except OSError as error:
            raise MailflockError(
                f"cannot send the test mail to {self.host} port {self.port}: {error}; see --smtp"
            ) from error
        if not (queue_ids := _QUEUE_ID.findall(reply)):
            raise MailflockError(
                f"the test mail was accepted with no queue id, so it may be delivered: {reply}"
            )
        return str(queue_ids[-1])


def _accepted(reply: tuple[int, bytes]) -> str:
    text = f"{reply[0]} {reply[1].decode(errors='replace')}"
    if reply[0] // 100 != 2:
        raise MailflockError(f"the test mail was refused, and not held: {text}")
    return text
