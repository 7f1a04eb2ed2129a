"""What clients post, and how it becomes submissions."""

import binascii
import ipaddress
from collections.abc import AsyncIterator, Iterator
from typing import IO, Annotated, Self

from fastapi import Request
from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from mailflock.api.problems import invalid
from mailflock.errors import InputError, TooLargeError
from mailflock.mail.limits import MAX_ADDRESSES, too_large
from mailflock.mail.mbox import BYTE_ORDER_MARK, is_mbox, split_mbox
from mailflock.mail.message import Envelope
from mailflock.submission import Submission

Name = Annotated[str, Field(max_length=320)]
IpAddress = Annotated[str, AfterValidator(lambda text: str(ipaddress.ip_address(text)))]


class EnvelopeFields(BaseModel):
    model_config = ConfigDict(extra="forbid")

    mail_from: Name | None = None
    recipients: list[Name] = Field([], max_length=MAX_ADDRESSES, description="If none, To and Cc count.")
    client_address: IpAddress | None = Field(None, max_length=64)
    queue_id: Name | None = None
    server: Name | None = Field(None, description="The name of the mail server that has the queue.")
    received_at: AwareDatetime | None = Field(None, description="For imports. Now, if not given.")

    def submission(self, raw: bytes, idempotency_key: str | None) -> Submission:
        envelope = Envelope(
            mail_from=self.mail_from,
            recipients=tuple(self.recipients),
            client_address=self.client_address,
            queue_id=self.queue_id,
            server=self.server,
        )
        return Submission(raw, envelope, self.received_at, idempotency_key)


class PostedMail(EnvelopeFields):
    message: str | None = Field(None, description="The raw mail, if it is ASCII or UTF-8.")
    message_base64: str | None = Field(None, description="The raw mail, whatever its bytes.")

    @model_validator(mode="after")
    def _has_one_message(self) -> Self:
        if (self.message is None) == (self.message_base64 is None):
            raise ValueError("give the mail as either `message` or `message_base64`")
        return self

    def raw(self) -> bytes:
        if self.message is not None:
            return self.message.encode()
        try:
            return binascii.a2b_base64("".join((self.message_base64 or "").split()), strict_mode=True)
        except ValueError as error:
            raise InputError(f"message_base64 is not base64: {error}") from error


def json_room(max_mail_bytes: int) -> int:
    """Base64 and escapes make a mail longer, and the envelope comes on top."""
    return max_mail_bytes * 3 // 2 + 2**20


def from_json(body: bytes, idempotency_key: str | None) -> Submission | InputError:
    try:
        posted = PostedMail.model_validate_json(body.removeprefix(BYTE_ORDER_MARK))
        return posted.submission(posted.raw(), idempotency_key)
    except ValidationError as error:
        return invalid(error.errors())
    except InputError as error:
        return error


def from_bulk(file: IO[bytes], max_mail_bytes: int, key: str | None) -> Iterator[Submission | InputError]:
    """Raises at once if the file is neither an mbox nor JSON Lines. Each mail gets a key of its own."""
    head = file.read(1024)
    file.seek(0)
    if is_mbox(head):
        mails = enumerate(split_mbox(file, max_mail_bytes))
        return (
            Submission(raw, idempotency_key=key and f"{key}#{at}") if isinstance(raw, bytes) else raw
            for at, raw in mails
        )
    if not head.strip():
        raise InputError("the body is empty")
    if not any(line.lstrip().startswith(b"{") for line in head.removeprefix(BYTE_ORDER_MARK).splitlines()):
        raise InputError('the body is neither an mbox, which starts with "From ", nor JSON Lines')
    return (
        from_json(line, key and f"{key}#{at}") if line else too_large(max_mail_bytes)
        for at, line in enumerate(_lines(file, json_room(max_mail_bytes)))
    )


def _lines(file: IO[bytes], limit: int) -> Iterator[bytes | None]:
    """Those that are not blank; None for one that is too long."""
    while line := file.readline(limit + 1):
        if len(line) > limit:
            while line and not line.endswith(b"\n"):
                line = file.readline(limit)
            yield None
        elif line.strip():
            yield line


async def body_blocks(request: Request, limit: int, refusal: TooLargeError) -> AsyncIterator[bytes]:
    """Refuses a body that announces too much before reading any of it."""
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal
    async for block in request.stream():
        limit -= len(block)
        if limit < 0:
            raise refusal
        yield block
