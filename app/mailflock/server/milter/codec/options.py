"""What the mail server and the milter agree on when a connection opens."""

import struct
from dataclasses import dataclass

from mailflock.server.milter.codec.packets import Command, ProtocolError, packet

_OFFER = struct.Struct("!III")
_OLDEST_VERSION, _NEWEST_VERSION = 2, 6
# Add a header, change or remove one, and quarantine.
_ACTIONS = 0x01 | 0x10 | 0x20
_NOT_SENT = {
    Command.HELO: 0x2,
    Command.END_OF_HEADERS: 0x40,
    Command.UNKNOWN_SMTP: 0x100,
    Command.DATA: 0x200,
}
# MAIL is answered. Postfix keeps unanswered commands in its buffer, and a worker that is stopping must
# know which connections have a mail in hand.
_NOT_ANSWERED = {
    Command.CONNECT: 0x1000,
    Command.RECIPIENT: 0x8000,
    Command.HEADER: 0x80,
    Command.BODY: 0x80000,
}
_LEADING_SPACE = 0x100000


@dataclass(frozen=True, slots=True)
class Options:
    version: int
    flags: int

    @property
    def keeps_leading_space(self) -> bool:
        """Says whether header values, in both directions, include the space after the colon."""
        return bool(self.flags & _LEADING_SPACE)

    def wants_answer_to(self, command: Command) -> bool:
        return not self.flags & _NOT_ANSWERED.get(command, 0)

    def packet(self) -> bytes:
        return packet(Command.NEGOTIATE, _OFFER.pack(self.version, _ACTIONS, self.flags))


def negotiate(offer: bytes, *, may_stay_silent: bool) -> Options:
    """Asks for nothing that was not offered."""
    if len(offer) < _OFFER.size:
        raise ProtocolError("the offer of options is too short")
    version, actions, flags = _OFFER.unpack_from(offer)
    if version < _OLDEST_VERSION:
        raise ProtocolError(f"protocol version {version} is too old")
    if actions & _ACTIONS != _ACTIONS:
        raise ProtocolError("the mail server does not let a milter change headers and quarantine mail")
    wanted = (
        _LEADING_SPACE | sum(_NOT_SENT.values()) | (sum(_NOT_ANSWERED.values()) if may_stay_silent else 0)
    )
    return Options(min(version, _NEWEST_VERSION), flags & wanted)
