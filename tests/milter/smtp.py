"""Sending mail to the private Postfix, and finding what became of it."""

import json
import re
import smtplib
from email import message_from_bytes

from milter.mta import header_fields
from servers import wait_for

# SMTP ports. Those named OWN lead to a test's own service, and the rest to the one that the tests share.
USUAL, LOCAL, FILTERED, AFTER_FILTER, OWN, OWN_BY_SOCKET, OWN_CHECKED = range(2525, 2532)
# A content filter as the docs set it up: its mail comes back past the milters.
FILTERED_ONCE, WAY_BACK = 2532, 10025
# A content filter whose mail meets the milters only when it comes back.
FILTERED_FIRST = 2533
SHARED_MILTER, OWN_MILTER = "127.0.0.1:8424", "127.0.0.1:8423"
UNREACHABLE, WITH_ALIASES = "unreachable.example", "desk.example"


class Client(smtplib.SMTP):
    def __init__(self, port=USUAL, **xclient):
        super().__init__("127.0.0.1", port, "client.example.org", timeout=60)
        self.ehlo()
        if xclient:
            assert (
                self.docmd("XCLIENT", " ".join(f"{name}={each}" for name, each in xclient.items()))[0] == 220
            )
            self.ehlo()

    def offer(self, raw, sender="a@example.org", recipients=("b@example.net",)):
        """The last reply."""
        assert self.mail(sender)[0] == 250
        assert {self.rcpt(each)[0] for each in recipients} == {250}
        code, text = self.data(re.sub(rb"\r?\n", b"\r\n", raw))
        return f"{code} {text.decode()}"


def offer(raw, port=USUAL, sender="a@example.org", recipients=("b@example.net",), **xclient):
    with Client(port, **xclient) as client:
        return client.offer(raw, sender, recipients)


def queued(reply):
    assert reply.startswith("250 "), reply
    return reply.split()[-1]


def delivered(postfix, mark):
    """The mail with that queue id or other text in it, as it lies in the mailbox."""

    def find():
        mails = (path.read_bytes() for path in postfix.folder.glob("delivered/inbox/new/*"))
        return next((raw for raw in mails if mark.encode() in raw), None)

    return wait_for(find)


def deliver(postfix, raw, *arguments, **options):
    return delivered(postfix, queued(offer(raw, *arguments, **options)))


def our_headers(raw):
    return [
        value for name, value in message_from_bytes(raw).items() if name.lower().startswith("x-mailflock-")
    ]


def batch_header(raw):
    (value,) = our_headers(raw)
    return header_fields(value)


def on_hold(postfix):
    mails = map(json.loads, postfix.run("postqueue", "-j").splitlines())
    return {each["queue_id"] for each in mails if each["queue_name"] == "hold"}


def logged(postfix, pattern):
    """Waits for a line of Postfix's log, and returns the match."""
    return wait_for(lambda: re.search(pattern, postfix.log))
