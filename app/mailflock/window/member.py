"""What the window keeps of one mail."""

import hashlib
import re
from typing import Literal, NamedTuple, get_args

import msgspec

from mailflock.reading.fingerprint import Fingerprint, keys_in

_CONCEALED = re.compile("#[0-9a-f]{16}")
_BRACKETED = re.compile("<[^<>]*+>")

Action = Literal["allow", "tag", "hold", "defer", "reject"]
HOLDING_BACK: tuple[Action, ...] = ("hold", "defer", "reject")


def harshness(action: Action) -> int:
    return get_args(Action).index(action)


class Ruling(NamedTuple):
    action: Action
    reason: str


class Member(msgspec.Struct, array_like=True, frozen=True, gc=False, omit_defaults=True):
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
    user: str = ""
    exemption: str = ""
    """Why the policy spares this mail, if it does."""
    action: Action = "tag"
    reason: str = "default"
    former_queue_id: str = ""
    """The one under which it was accepted before, as when it went to a content filter."""
    packed_blocks: bytes = b""
    """The keys of the blocks that its fingerprint counts as its own."""
    revision: int = 0
    """How often a mail with a retry key was stored anew."""
    is_flagged: bool = False
    """As spam, by the site's filter."""
    is_trapped: bool = False
    is_weak: bool = False
    """It joined with less than the margin, so what is known of it says nothing of its batch."""
    body_digest: int = 0
    link_domains: tuple[str, ...] = ()
    files: tuple[bytes, ...] = ()
    """The SHA-256 of its first attachments."""
    sender_name: str = ""
    rest_of_subject: str = ""
    """What the fingerprint has no room for."""
    likest: bytes = b""
    """The mail that it was most like when it joined."""

    @property
    def subject(self) -> str:
        return self.fingerprint.subject + self.rest_of_subject

    @property
    def blocks(self) -> list[bytes]:
        return keys_in(self.packed_blocks)

    @property
    def was_accepted(self) -> bool:
        return self.action not in ("defer", "reject")

    @property
    def was_delivered(self) -> bool:
        return self.action not in HOLDING_BACK

    @property
    def ruling(self) -> Ruling:
        return Ruling(self.action, self.reason)

    @property
    def addresses(self) -> tuple[str, ...]:
        return (self.sender, self.mail_from, self.user, *self.recipients)

    def involves(self, address: str) -> bool:
        return not {address, concealed(address)}.isdisjoint(self.addresses)

    def was_to(self, address: str) -> bool:
        return address in self.recipients or concealed(address) in self.recipients

    def frozen(self) -> "Member":
        """For keeping past the window: of the envelope, only the digests that erasure needs."""
        return Member(
            id=self.id,
            arrival=self.arrival,
            time=self.time,
            fingerprint=self.fingerprint,
            sender=self.sender,
            mail_from=concealed(self.mail_from),
            recipients=tuple(map(concealed, self.recipients)),
            user=concealed(self.user),
            packed_blocks=self.packed_blocks,
            is_weak=self.is_weak,
        )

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
            user=concealed(self.user),
            link_domains=(),
            sender_name="",
            rest_of_subject="",
        )


def concealed(text: str) -> str:
    return text if not text or is_concealed(text) else "#" + digest(text, 8).hex()


def is_concealed(text: str) -> bool:
    return bool(_CONCEALED.fullmatch(text))


def digest(text: str, size: int) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=size).digest()


def message_id_in(header: str) -> str:
    """Without any comment beside it."""
    found = _BRACKETED.search(header)
    return bare(found[0] if found else header.partition(">")[0])


def mailbox_of(address: str) -> str:
    """Without the tag after a plus sign, which anyone can vary."""
    name, at, domain = bare(address).lower().partition("@")
    return (name.strip('"').partition("+")[0] or name) + at + domain.rstrip(".")


def bare(text: str | None) -> str:
    """An address or Message-ID without its angle brackets, and no longer than either may be."""
    return (text or "").strip().removeprefix("<").removesuffix(">")[:320]
