"""One connection from a mail server: bytes in, events out.

Invariants:

1. The events do not depend on how the bytes were split.
2. Options are negotiated first, and once.
3. Each command that awaits an answer gives exactly one `Answer` or `MailEnd`, in order. No other does.
4. A mail runs from MAIL to its `MailEnd` or `MailAbort`. Between them, its `Content` adds up to the mail
   as SMTP carried it, less our own headers.
5. Nothing of a mail reaches the next. Only the client's address and the server's name outlast it.
6. What is kept is bounded: one packet, an envelope, and the names of our own headers. Content is not kept.
7. Bad input raises `ProtocolError` and nothing else. After that, or `Quit`, the connection is over.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from mailflock.reading.envelope import Envelope
from mailflock.reading.limits import MAX_RECIPIENTS
from mailflock.server.milter.codec import fields, replies
from mailflock.server.milter.codec.options import Options, negotiate
from mailflock.server.milter.codec.own_headers import OwnHeaders, is_ours
from mailflock.server.milter.codec.packets import Command, PacketReader, ProtocolError

_BEFORE_MAIL = (Command.CONNECT, Command.HELO)
# Postfix repeats the queue id before each of these, which makes half of all packets.
_CONTENT = (Command.HEADER, Command.BODY)


@dataclass(frozen=True, slots=True)
class Answer:
    packet: bytes


@dataclass(frozen=True, slots=True)
class Content:
    data: bytes


@dataclass(frozen=True, slots=True)
class MailEnd:
    """The mail server now waits to hear what becomes of the mail."""

    envelope: Envelope
    own_headers: OwnHeaders
    options: Options
    recipients_left_out: int
    """The mail has this many recipients more than its envelope can hold."""


@dataclass(frozen=True, slots=True)
class MailAbort:
    pass


@dataclass(frozen=True, slots=True)
class Quit:
    pass


Event = Answer | Content | MailEnd | MailAbort | Quit


@dataclass(slots=True)
class _Mail:
    sender: str
    macros: dict[str, str]
    recipients: list[str] = field(default_factory=list)
    recipients_left_out: int = 0
    own_headers: OwnHeaders = field(default_factory=OwnHeaders)
    in_body: bool = False


class Conversation:
    def __init__(self, *, may_stay_silent: bool = True) -> None:
        self._may_stay_silent = may_stay_silent
        self._reader = PacketReader()
        self._options: Options | None = None
        self._client_address: str | None = None
        self._client_macros: dict[str, str] = {}
        self._next_mail_macros: dict[str, str] = {}
        self._mail: _Mail | None = None

    @property
    def has_mail_in_hand(self) -> bool:
        return self._mail is not None

    def receive(self, received: bytes) -> Iterator[Event]:
        for command, data in self._reader.read(received):
            if command is Command.QUIT:
                yield from self._abort()
                yield Quit()
                return
            if self._options:
                if command is Command.MACROS and data.startswith(_CONTENT):
                    continue
                yield from self._handle(command, data, self._options)
            elif command is Command.NEGOTIATE:
                self._options = negotiate(data, may_stay_silent=self._may_stay_silent)
                yield Answer(self._options.packet())
            else:
                raise ProtocolError(f"{command.name} comes before the options")

    def receive_end(self) -> None:
        if self._reader.is_within_packet:
            raise ProtocolError("the connection ends within a packet")

    def _handle(self, command: Command, data: bytes, options: Options) -> Iterator[Event]:
        match command:
            case Command.HEADER:
                yield from self._header(self._mail_for(command), data, options)
            case Command.BODY:
                yield from self._body(self._mail_for(command), data)
            case Command.MACROS:
                self._define(*fields.macros(data))
                return
            case Command.CONNECT:
                yield from self._abort()
                self._client_address = fields.client_address(data)
            case Command.MAIL:
                yield from self._abort()
                self._mail = _Mail(fields.mail_address(data), self._next_mail_macros)
                self._next_mail_macros = {}
            case Command.RECIPIENT:
                mail, address = self._mail_for(command), fields.mail_address(data)
                if len(mail.recipients) < MAX_RECIPIENTS:
                    mail.recipients.append(address)
                else:
                    mail.recipients_left_out += 1
            case Command.END_OF_MAIL:
                mail = self._mail_for(command)
                yield from self._body(mail, data)
                self._mail = None
                yield MailEnd(self._envelope(mail), mail.own_headers, options, mail.recipients_left_out)
                return
            case Command.ABORT | Command.NEXT_CLIENT:
                yield from self._abort()
                self._next_mail_macros = {}
                if command is Command.NEXT_CLIENT:
                    self._client_address, self._client_macros = None, {}
                return
            case Command.NEGOTIATE:
                raise ProtocolError("the options come twice")
        if options.wants_answer_to(command):
            yield Answer(replies.CONTINUE)

    def _define(self, before: bytes, macros: dict[str, str]) -> None:
        if before in _BEFORE_MAIL:
            self._client_macros |= macros
        elif before == Command.MAIL:
            self._next_mail_macros = macros
        elif self._mail:
            self._mail.macros |= macros

    def _header(self, mail: _Mail, data: bytes, options: Options) -> Iterator[Content]:
        if mail.in_body:
            raise ProtocolError("a header comes after the body")
        name, value = fields.header(data)
        if is_ours(name):
            mail.own_headers.note(name)
        else:
            yield Content(b"%b:%b%b\r\n" % (name, b"" if options.keeps_leading_space else b" ", value))

    def _body(self, mail: _Mail, data: bytes) -> Iterator[Content]:
        if not mail.in_body:
            mail.in_body = True
            yield Content(b"\r\n")
        if data:
            yield Content(data)

    def _abort(self) -> Iterator[MailAbort]:
        if self._mail:
            self._mail = None
            yield MailAbort()

    def _mail_for(self, command: Command) -> _Mail:
        if not self._mail:
            raise ProtocolError(f"{command.name} comes before MAIL")
        return self._mail

    def _envelope(self, mail: _Mail) -> Envelope:
        return Envelope(
            mail_from=mail.sender,
            recipients=tuple(mail.recipients),
            client_address=self._client_address,
            spam=None,
            **self._client_macros | mail.macros,
        )
