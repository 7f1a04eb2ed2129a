"""What clients post, and how it becomes submissions."""

import ipaddress
import logging
import re
import string
from functools import partial
from itertools import islice
from typing import Annotated, Literal, Self

import msgspec
import pybase64
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from mailflock.display import for_log
from mailflock.engine.client import Client
from mailflock.engine.member import Action
from mailflock.errors import InputError, TooLargeError
from mailflock.reading.envelope import Envelope
from mailflock.reading.identity import retry_key
from mailflock.reading.limits import MAX_RECIPIENTS
from mailflock.reading.mailboxes.mbox import BYTE_ORDER_MARK, has_several_mails, is_mbox
from mailflock.server.api.parameters import Time
from mailflock.server.intake import SMALL_BYTES, Submit
from mailflock.server.web.problems import invalid
from mailflock.store.submission import Submission

log = logging.getLogger("mailflock")

# Checking JSON can take a hundred times its size in memory, unless it is a few long texts.
_MAX_ENVELOPE_BYTES = 400 * 1024
_MAX_LISTED_RECIPIENTS = 2 * MAX_RECIPIENTS
_MAX_DEADLINE_SECONDS = 600
_MAX_NAME_CHARS = 320
# A mail has a few lines that only look like an mbox's separator. Ruling one out can take 40 µs.
_MAX_FROM_LINES = 1000
_FROM_LINE = re.compile(rb"\nFrom ")
_WHITE_SPACE = string.whitespace.encode()
_QUOTED = re.compile(r'"(?>[^"\\]|\\.)*+"')
_BETWEEN_COMMAS = re.compile(rf"(?>{_QUOTED.pattern}|[^,])++")


def _ip_address(text: str | None) -> str | None:
    # Mail servers fill in an empty one for mail that was submitted locally.
    return str(ipaddress.ip_address(text)) if text else None


def _one_address_each(entries: list[str]) -> list[str]:
    """Leaves one address in each entry, as erasure looks only for whole entries."""
    addresses = [each.strip() for entry in entries for each in _BETWEEN_COMMAS.findall(entry) if each.strip()]
    for address in addresses:
        if len(address) > _MAX_NAME_CHARS:
            raise ValueError(f"an address has at most {_MAX_NAME_CHARS} characters")
        unquoted = _QUOTED.sub("q", address)
        if unquoted.count("@") > 1 or "<" in unquoted[1:]:
            raise ValueError(f"{address!r} is not one bare address")
    return addresses


Name = Annotated[str, Field(max_length=_MAX_NAME_CHARS)]
IpAddress = Annotated[Annotated[str, Field(max_length=64)] | None, AfterValidator(_ip_address)]
Recipients = Annotated[list[str], Field(fail_fast=True), AfterValidator(_one_address_each)]
Substitute = Literal["tag", "hold", "defer", "reject"]


class EnvelopeFields(BaseModel):
    model_config = ConfigDict(extra="forbid")

    mail_from: Name | None = Field(None, description="Empty, or <>, for a bounce.")
    recipients: Recipients = Field([], description="If none, To and Cc count.")
    client_address: IpAddress = None
    queue_id: Name | None = None
    server: Name | None = Field(None, description="The name of the mail server that has the queue.")
    user: Name | None = Field(None, description="The account that the client authenticated as.")
    spam: bool | None = Field(None, description="What the site's spam filter found.")
    filter_action: Literal["hold", "defer", "reject"] | None = Field(
        None, description="What that filter does with the mail by itself. The harsher action is recorded."
    )
    on_hold: Substitute = Field("hold", description="What the client does when it is told to hold.")
    on_defer: Substitute = Field("defer", description="What it does when it is told to defer.")
    on_reject: Substitute = Field("reject", description="What it does when it is told to reject.")
    authenticated_domain: Name | None = Field(
        None,
        description="The domain that passed the site's own DMARC or DKIM check, or empty if none did."
        " The mail's Authentication-Results then count for nothing.",
    )
    deadline: float | None = Field(
        None,
        gt=0,
        le=_MAX_DEADLINE_SECONDS,
        description="Seconds after which the client goes on without an answer. The mail is recorded so.",
    )
    detect_retry: bool = Field(False, description="Know a retry by its content, as the milter does.")
    received_at: Time | None = Field(None, description="For imports. Now, if not given.")

    def submission(self, raw: bytes, idempotency_key: str | None) -> Submission:
        require_line_ends(raw)
        if _is_mbox_of_several(raw):
            raise InputError(
                "this is an mbox of several mails: post it to /v1/mails/bulk,"
                ' or if it is one mail, leave out its first "From " line'
            )
        if (surplus := len(self.recipients) - MAX_RECIPIENTS) > 0:
            line = "left out %d recipients past the first %d queue_id=%s"
            log.warning(line, surplus, MAX_RECIPIENTS, for_log(self.queue_id or "-"))
        envelope = Envelope(
            mail_from=self.mail_from,
            recipients=tuple(self.recipients[:MAX_RECIPIENTS]),
            client_address=self.client_address,
            queue_id=self.queue_id,
            server=self.server,
            user=self.user,
            spam=self.spam,
            authenticated_domain=self.authenticated_domain,
        )
        instead: dict[Action, Action] = {
            "hold": self.on_hold,
            "defer": self.on_defer,
            "reject": self.on_reject,
        }
        is_obedient = not self.filter_action and [*instead] == [*instead.values()]
        client = None if is_obedient else Client(self.filter_action, instead)
        key = retry_key(raw, envelope) if self.detect_retry else idempotency_key
        return Submission(raw, envelope, self.received_at, key, self.detect_retry, None, client)


class PostedMail(EnvelopeFields):
    message: str | None = Field(None, description="The raw mail, if it is ASCII or UTF-8.")
    message_base64: str | None = Field(None, description="The raw mail, whatever its bytes.")

    @model_validator(mode="after")
    def _has_one_message(self) -> Self:
        if (self.message is None) == (self.message_base64 is None):
            raise ValueError("give the mail as either `message` or `message_base64`")
        return self

    def own_submission(self, idempotency_key: str | None) -> Submission:
        return self.submission(self.raw(), idempotency_key)

    def raw(self) -> bytes:
        if self.message is not None:
            return self.message.encode()
        try:
            digits = (self.message_base64 or "").encode().translate(None, _WHITE_SPACE)
            return pybase64.b64decode(digits, validate=True)
        except ValueError as error:
            raise InputError(f"message_base64 is not base64: {error}") from error


def require_line_ends(raw: bytes) -> None:
    if b"\n" not in raw and b"\r" not in raw and raw.strip():
        raise InputError("this is not a mail: it has no line ends. curl -d removes them; use --data-binary")


def _is_mbox_of_several(raw: bytes) -> bool:
    if not is_mbox(raw[:1000]) or b"\nFrom " not in raw:
        return False
    beyond = next(islice(_FROM_LINE.finditer(raw), _MAX_FROM_LINES, None), None)
    return has_several_mails(raw[: beyond.start()] if beyond else raw)


def from_json(body: bytes, idempotency_key: str | None) -> Submission:
    return _parsed(body).own_submission(idempotency_key)


def json_post(body: bytes, idempotency_key: str | None) -> tuple[Submit, float | None]:
    """Returns how to make a JSON post's submission, and its deadline, cheaply enough for the event loop.

    An ordinary one is parsed here, once. Of a large one only the deadline is picked out.
    """
    if len(body) > SMALL_BYTES:
        return partial(from_json, body, idempotency_key), _deadline_in(body)
    posted = _parsed(body)
    return partial(posted.own_submission, idempotency_key), posted.deadline


def _parsed(body: bytes) -> PostedMail:
    body = body.removeprefix(BYTE_ORDER_MARK)
    if len(body) > _MAX_ENVELOPE_BYTES:
        _require_small_envelope(body)
    try:
        return PostedMail.model_validate_json(body)
    except ValidationError as error:
        raise invalid(error.errors()) from error


class _Deadline(msgspec.Struct):
    deadline: Annotated[float, msgspec.Meta(gt=0, le=_MAX_DEADLINE_SECONDS)] | None = None


def _deadline_in(body: bytes) -> float | None:
    """Returns None for a body that is wrong. `from_json` names any error."""
    try:
        return msgspec.json.decode(body.removeprefix(BYTE_ORDER_MARK), type=_Deadline, strict=False).deadline
    except (ValueError, RecursionError):
        return None


class _LargeFields(msgspec.Struct):
    """Makes a decoder skip over everything, and build nothing."""

    message: msgspec.Raw = msgspec.Raw()
    message_base64: msgspec.Raw = msgspec.Raw()
    recipients: msgspec.Raw = msgspec.Raw()


def _require_small_envelope(body: bytes) -> None:
    try:
        found = msgspec.json.decode(body, type=_LargeFields)
    except (ValueError, RecursionError) as error:
        raise InputError(f"Invalid JSON: {error}") from error
    values = [memoryview(found.message), memoryview(found.message_base64)]
    rest = len(body) - len(found.recipients) - sum(len(each) for each in values if bytes(each[:1]) == b'"')
    if rest > _MAX_ENVELOPE_BYTES:
        raise TooLargeError(
            f"beside the mail and its recipients, the JSON has more than {_MAX_ENVELOPE_BYTES:,} bytes"
        )
    if sum(map(bytes(found.recipients).count, (b",", b"[", b"{"))) > _MAX_LISTED_RECIPIENTS:
        raise TooLargeError(
            f"there are more than {_MAX_LISTED_RECIPIENTS:,} recipients; post the first {MAX_RECIPIENTS:,}"
        )
