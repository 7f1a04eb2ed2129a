"""Reading the data of single commands."""

from mailflock.reading.envelope import plain_ip
from mailflock.server.milter.codec.packets import ProtocolError, strings

# The longest that an address can be. No queue id, host or account has a longer name.
_MAX_NAME_BYTES = 320
_MACROS = {b"i": "queue_id", b"j": "server", b"auth_authen": "user"}
_PORT_BYTES = 2


def macros(data: bytes) -> tuple[bytes, dict[str, str]]:
    """Returns the letter of the command that the macros precede, and those that the envelope needs."""
    if not data:
        raise ProtocolError("macros come without a command")
    items = strings(data[1:]) if data[1:] else []
    pairs = zip((name.strip(b"{}") for name in items[::2]), items[1::2], strict=False)
    return data[:1], {_MACROS[name]: _text(value) for name, value in pairs if name in _MACROS and value}


def client_address(data: bytes) -> str | None:
    """Returns the client's address, or None if it did not come over IP."""
    _, ended, rest = data.partition(b"\0")
    if not ended or not rest:
        raise ProtocolError("a client comes without an address family")
    if rest[:1] not in b"46":
        return None
    try:
        return str(plain_ip(_text(rest[1 + _PORT_BYTES :].rstrip(b"\0")).lower().removeprefix("ipv6:")))
    except ValueError:
        return None


def mail_address(data: bytes) -> str:
    """Returns the address of MAIL or RCPT, without brackets or ESMTP parameters."""
    return _text(strings(data)[0].strip().removeprefix(b"<").removesuffix(b">"))


def header(data: bytes) -> tuple[bytes, bytes]:
    """Returns a header's name, and its value with the line ends that it had in SMTP."""
    name, ended, value = data.partition(b"\0")
    if not ended or not value.endswith(b"\0"):
        raise ProtocolError("a header has no value")
    return name, value[:-1].replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def _text(data: bytes) -> str:
    return data[:_MAX_NAME_BYTES].decode(errors="replace")
