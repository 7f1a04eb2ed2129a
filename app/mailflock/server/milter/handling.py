"""What becomes of a mail, and how the mail server is told."""

from dataclasses import dataclass
from enum import StrEnum

from mailflock.admission.arrival import Assignment
from mailflock.server.milter.codec import replies
from mailflock.server.milter.codec.own_headers import BATCH_HEADER
from mailflock.server.milter.codec.state import MailEnd


class Cause(StrEnum):
    """Says why a mail was not scanned."""

    TOO_LARGE = "too_large"
    UNREADABLE = "unreadable"
    FORGED_HEADERS = "forged_headers"
    STORE_ERROR = "store_error"
    OVERLOAD = "overload"
    DEADLINE = "deadline"
    INTERNAL_ERROR = "internal_error"


def reason_for(cause: Cause) -> str:
    return f"unscanned:{cause}"


@dataclass(frozen=True, slots=True)
class Unscanned:
    cause: Cause
    action: str
    detail: str

    @property
    def reason(self) -> str:
        return reason_for(self.cause)


Handling = Assignment | Unscanned


def final_reply(handling: Handling, mail: MailEnd) -> bytes:
    """Returns the packets that answer the end of a mail."""
    if handling.action in ("defer", "reject"):
        return replies.refuse(_smtp_reply(handling))
    packets = [mail.own_headers.removals()]
    if isinstance(handling, Assignment):
        space = " " if mail.options.keeps_leading_space else ""
        if not handling.shared:
            packets.append(replies.add_header(BATCH_HEADER, space + _header_value(handling)))
        if handling.action == "hold":
            packets.append(replies.quarantine(f"mailflock batch {handling.batch_id}"))
    return b"".join([*packets, replies.CONTINUE])


def _header_value(mail: Assignment) -> str:
    return (
        f"{mail.batch_id}; size={mail.batch_size}; rate={mail.batch_rate:.2f}; senders={mail.batch_senders};"
        f" action={mail.action}; reason={mail.reason}"
    )


def _smtp_reply(handling: Handling) -> str:
    """Names the batch, so that a sender who complains can be helped, but not the rule."""
    match handling:
        case Assignment(action="reject"):
            return f"550 5.7.1 Refused as part of batch {handling.batch_id}"
        case Assignment():
            return f"451 4.7.1 Deferred as part of batch {handling.batch_id}, try again later"
        case Unscanned(action="reject"):
            return "550 5.6.0 Too many X-Mailflock headers"
        case _:
            return "451 4.3.0 The mail cannot be checked now, try again later"
