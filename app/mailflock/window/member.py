"""What the window keeps of one mail."""

import hashlib

import msgspec

from mailflock.similarity.fingerprint import Fingerprint

ID_BYTES = 8


class Member(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Stored as a MessagePack array, so new fields go at the end and need a default."""

    id: bytes
    arrival: int
    """Microseconds since 1970 when mailflock took the mail. The window slides by this."""
    time: float
    """When the mail server took it, which is earlier for imported mail. Rates go by this."""
    fingerprint: Fingerprint
    sender: str = ""
    message_id: str = ""
    mail_from: str = ""
    recipients: tuple[str, ...] = ()
    client_address: str = ""
    queue_id: str = ""
    server: str = ""
    retry_key: bytes = b""
    """A digest of the idempotency key, if one was given."""
    retry_content: int = 0
    """With such a key, a hash of the raw mail. Copies of a template may have equal fingerprints."""
    batch_id: bytes = b""
    score: float | None = None
    opened_batch: bool = False

    def involves(self, address: str) -> bool:
        return not {address, concealed(address)}.isdisjoint((self.sender, self.mail_from, *self.recipients))

    def without_text(self) -> "Member":
        """Keeps digests, so that look-ups, distinct counts and erasure still work."""
        return msgspec.structs.replace(
            self,
            fingerprint=self.fingerprint._replace(subject=""),
            sender=concealed(self.sender),
            message_id=concealed(self.message_id),
            mail_from=concealed(self.mail_from),
            recipients=tuple(map(concealed, self.recipients)),
            client_address=concealed(self.client_address),
        )


def concealed(text: str) -> str:
    return text and "#" + digest(text, 8).hex()


def digest(text: str, size: int) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=size).digest()


def bare(text: str | None) -> str:
    """An address or Message-ID without its angle brackets, and no longer than either may be."""
    return (text or "").strip().removeprefix("<").removesuffix(">")[:320]


pack_member = msgspec.msgpack.Encoder().encode
unpack_member = msgspec.msgpack.Decoder(Member).decode
