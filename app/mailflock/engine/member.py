"""What the window keeps of one mail."""

import hashlib
import re
from typing import Literal, NamedTuple, get_args

import msgspec
from msgspec.structs import replace

from mailflock.reading.fingerprint import Fingerprint, keys_in

_CONCEALED = re.compile("#[0-9a-f]{16}")
_BRACKETED = re.compile("<[^<>]*+>")

Action = Literal["allow", "tag", "hold", "defer", "reject"]
HOLDING_BACK: tuple[Action, ...] = ("hold", "defer", "reject")
HARSHNESS = {action: rank for rank, action in enumerate(get_args(Action))}


class Ruling(NamedTuple):
    action: Action
    reason: str
    """Logs, headers and metrics share these strings, and docs/policy.md lists them."""


class Member(msgspec.Struct, array_like=True, frozen=True, gc=False, omit_defaults=True):
    """A mail in the window. It is stored as an array, so a new field goes at the end and needs a default."""

    id: bytes
    arrival: int
    """When mailflock took the mail, in microseconds since 1970. The window slides by this."""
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
    """The queue id under which it was accepted before, as when it went to a content filter."""
    packed_blocks: bytes = b""
    """The keys of the blocks that its fingerprint counts as its own."""
    revision: int = 0
    """How often a mail with a retry key was stored anew."""
    is_flagged: bool = False
    """The site's filter found it to be spam."""
    is_trapped: bool = False
    is_weak: bool = False
    """It joined with less than the margin, so what is known of it says nothing of its batch."""
    body_digest: int = 0
    link_domains: tuple[str, ...] = ()
    files: tuple[bytes, ...] = ()
    """The SHA-256 of its first attachments."""
    sender_name: str = ""
    rest_of_subject: str = ""
    """The part of the subject that the fingerprint has no room for."""
    likest: bytes = b""
    """The mail that it was most like when it joined."""
    counts_every_block: bool = False
    """Nothing was left out of its fingerprint, and which blocks it had is not known."""
    subject_hints: tuple[str, ...] = ()
    """These let a search find the mail by what was masked in its subject."""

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
    def addresses(self) -> tuple[str, ...]:
        return (self.sender, self.mail_from, self.user, *self.recipients)

    def involves(self, address: str) -> bool:
        return not {address, concealed(address)}.isdisjoint(self.addresses)

    def was_to(self, address: str) -> bool:
        return address in self.recipients or concealed(address) in self.recipients

    def frozen(self) -> "Member":
        """Returns what a pin keeps past the window. Of the envelope, that is only the digests for erasure."""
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
            counts_every_block=self.counts_every_block,
        )

    def without_text(self) -> "Member":
        """Returns the mail with digests for its addresses, on which look-ups, counts and erasure work."""
        return replace(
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
            subject_hints=(),
        )


def concealed(text: str) -> str:
    """Returns the digest that stands for an address where no text may be kept."""
    return text if not text or _CONCEALED.fullmatch(text) else "#" + digest(text, 8).hex()


def digest(text: str, size: int) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=size).digest()


def message_id_in(header: str) -> str:
    """Returns the id in a Message-ID or In-Reply-To header, without any comment beside it."""
    found = _BRACKETED.search(header)
    return bare(found[0] if found else header.partition(">")[0])


def mailbox_of(address: str) -> str:
    """Returns the address without the tag after a plus sign, which anyone can vary."""
    name, at, domain = bare(address).lower().partition("@")
    return (name.strip('"').partition("+")[0] or name) + at + domain.rstrip(".")


def bare(text: str | None) -> str:
    """Returns an address or Message-ID without its angle brackets, and no longer than either may be."""
    return (text or "").strip().removeprefix("<").removesuffix(">")[:320]
