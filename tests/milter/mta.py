"""The mail server's side of the protocol, written apart from the codec."""

import socket
import struct
from dataclasses import dataclass

ALL_FLAGS = 0x1FFFFF


def packet(letter, data=b""):
    return struct.pack("!I", len(data) + 1) + letter + data


def offer(version=6, actions=0x1FF, flags=ALL_FLAGS):
    return packet(b"O", struct.pack("!III", version, actions, flags))


def macros(before, **values):
    names = {"user": "{auth_authen}", "queue_id": "i", "server": "j"}
    return packet(
        b"D", before + "".join(f"{names[name]}\0{each}\0" for name, each in values.items()).encode()
    )


def connect(address="192.0.2.1", family=b"4"):
    return packet(b"C", b"client.example\0" + family + b"\x30\x39" + address.encode() + b"\0")


def envelope(sender="a@example.org", recipients=("b@example.net",)):
    commands = [(b"M", f"<{sender}>\0SIZE=1\0"), *((b"R", f"<{each}>\0") for each in recipients)]
    return b"".join(packet(letter, text.encode()) for letter, text in commands)


def header(name, value):
    return packet(b"L", name + b"\0" + value + b"\0")


def content(raw):
    """Headers with LF and the body with CRLF, as mail servers send them."""
    head, _, body = raw.replace(b"\r\n", b"\n").partition(b"\n\n")
    fields = []
    for line in head.split(b"\n") if head else ():
        if line.startswith((b" ", b"\t")):
            fields[-1] += b"\n" + line
        else:
            fields.append(line)
    body = body.replace(b"\n", b"\r\n")
    return b"".join(
        [header(*each.split(b":", 1)) for each in fields]
        + [packet(b"B", body[at : at + 65535]) for at in range(0, len(body), 65535)]
    )


END, ABORT = packet(b"E"), packet(b"A")


def header_fields(value):
    batch, *rest = (each.strip() for each in value.split(";"))
    return {"batch": batch} | dict(each.split("=") for each in rest)


@dataclass
class Result:
    status: str
    removed: list
    header: dict | None


class Mta:
    def __init__(self, address, source="127.0.0.1"):
        if isinstance(address, int):
            self.link = socket.create_connection(("127.0.0.1", address), 30, (source, 0))
        else:
            self.link = socket.socket(socket.AF_UNIX)
            self.link.settimeout(30)
            self.link.connect(str(address))
        self._file = self.link.makefile("rb")

    def greet(self):
        self.link.sendall(offer() + connect())
        assert self._read()[0] == b"O"
        return self

    def begin(self, queue_id="Q1", recipient="b@example.net"):
        self.link.sendall(macros(b"M", queue_id=queue_id) + envelope(recipients=[recipient]))
        assert self._read()[0] == b"c"

    def send(self, raw, **facts):
        self.end(raw, **facts)
        return self.result()

    def end(self, raw, **facts):
        self.begin(**facts)
        self.link.sendall(content(raw) + END)

    def result(self):
        removed, added = [], None
        while True:
            match self._read():
                case b"m", data:
                    removed.append((data[4:-2].decode(), int.from_bytes(data[:4])))
                case b"h", data:
                    added = header_fields(data.split(b"\0")[1].decode())
                case b"q", _:
                    pass
                case letter, data:
                    return Result({b"c": "accepted", b"y": data[:3].decode()}[letter], removed, added)

    def rest(self):
        """What the milter sends before it closes the connection."""
        try:
            return self._file.read()
        except ConnectionResetError:
            return b""

    def close(self):
        self._file.close()
        self.link.close()

    def _read(self):
        data = self._file.read(int.from_bytes(self._file.read(4)))
        assert data, "the milter closed the connection"
        return data[:1], data[1:]


def late_records(action, state):
    return f'mailflock_late_records_total{{action="{action}",state="{state}",stream="default"}}'
