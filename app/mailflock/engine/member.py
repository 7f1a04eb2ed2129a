"""What the window keeps of one mail."""

import re
from collections.abc import Iterable
from itertools import filterfalse
from operator import methodcaller
from typing import Literal, NamedTuple, get_args

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_digest

from mailflock.reading.digests import concealed, digest
from mailflock.reading.fingerprint import Fingerprint, Marks, keys_in

_BRACKETED = re.compile("<[^<>]*+>")
_MARKED_DOMAIN = re.compile("^link:([^#/\n]++)$", re.MULTILINE)
_is_digest = methodcaller("startswith", "#")
ADDRESSEE_KEY_BYTES = 8

Action = Literal["allow", "tag", "hold", "defer", "reject"]
HOLDING_BACK: tuple[Action, ...] = ("hold", "defer", "reject")
HARSHNESS = {action: rank for rank, action in enumerate(get_args(Action))}


class Ruling(NamedTuple):
    action: Action
    reason: str
    """Logs, headers and metrics share these strings, and docs/policy.md lists them."""


class Standing(NamedTuple):
    """What the site knew of a mail's sender when the mail came."""

    sender: bytes = b""
    """It is the key of the sender's record, and empty if nothing bears the mail's From out."""
    proof: int = 0
    """How well its From was borne out: `UNPROVEN`, by its `ENVELOPE`, or `AUTHENTICATED`. 0 if untried."""
    is_known: bool = False
    usual: int = 0
    """It has a bit for each of the mail's marks that the sender's earlier mail had too."""
    is_familiar: bool = False
    """The sender is known, and had used each of the mail's link hosts, numbers and reply addresses before."""
    links_vary: bool = False
    """The sender is known to link to new hosts on most days, as a newsletter does."""


UNPROVEN, ENVELOPE, AUTHENTICATED = 1, 2, 3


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
    other_link_domains: tuple[str, ...] = ()
    """It links to these besides the domains among its marks."""
    files: tuple[bytes, ...] = ()
    """The SHA-256 of its first attachments."""
    sender_name: str = ""
    rest_of_subject: str = ""
    """The part of the subject that the fingerprint has no room for."""
    likest: bytes = b""
    """The mail that it was most like when it joined."""
    counts_every_block: bool = False
    """Nothing was left out of its fingerprint, and which blocks it had is not known."""
    marks: Marks = Marks()
    standing: Standing = Standing()
    is_outbound: bool = False
    """One of the site's own users or machines sent it."""
    is_from_a_service: bool = False
    """It links to the domain of its From, has its bounces sent elsewhere, or asks for no reply."""
    subject_hints: tuple[str, ...] = ()
    """These let a search find the mail by what was masked in its subject."""
    lacked: tuple[str, ...] = ()
    """If it was spared, this is why, followed by the ids of the marks that it lacked."""
    other_addressees: bytes = b""
    """These are the `addressee_keys` of those in To and Cc whom its envelope did not name."""
    is_shared: bool = False
    """It also went to another customer, whose stream has a record of its own."""

    @property
    def author(self) -> str:
        """Returns a digest of its From address, which is the same whether or not text is kept."""
        return concealed(self.sender)

    @property
    def is_from_a_stranger(self) -> bool:
        """Says whether nothing speaks for its sender, who is no user, firm or known correspondent."""
        return not (
            self.user
            or self.is_from_a_service
            or self.standing.is_known
            or self.standing.proof == AUTHENTICATED
        )

    @property
    def is_bounce(self) -> bool:
        return any(each.startswith("returned:") for each in self.marks.values[-1:])

    @property
    def subject(self) -> str:
        return self.fingerprint.subject + self.rest_of_subject

    @property
    def link_domains(self) -> tuple[str, ...]:
        """Returns every domain that it links to, unless only their digests are kept."""
        return (
            *_MARKED_DOMAIN.findall("\n".join(self.marks.values)),
            *filterfalse(_is_digest, self.other_link_domains),
        )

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
        """Says whether the mail is from or to an address, or has it among its marks."""
        named = (each.partition(":")[2] for each in self.marks.values)
        forms = {address, concealed(address)}
        is_addressee = any(addressee_keys([each]) in self.other_addressees for each in forms)
        return is_addressee or not forms.isdisjoint((*self.addresses, *named))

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
            other_link_domains=self.other_link_domains,
            marks=self.marks,
            standing=self.standing,
            is_from_a_service=self.is_from_a_service,
        )

    def without_body_text(self) -> "Member":
        """Returns the mail with nothing readable from its body."""
        domains = tuple(map(concealed, self.other_link_domains))
        return replace(self, other_link_domains=domains, marks=concealed_marks(self.marks))

    def without_text(self) -> "Member":
        """Returns the mail with digests for its addresses, on which look-ups, counts and erasure work."""
        return replace(
            self.without_body_text(),
            fingerprint=self.fingerprint._replace(subject=""),
            sender=concealed(self.sender),
            message_id=concealed(self.message_id),
            mail_from=concealed(self.mail_from),
            recipients=tuple(map(concealed, self.recipients)),
            client_address=concealed(self.client_address),
            user=concealed(self.user),
            sender_name="",
            rest_of_subject="",
            subject_hints=(),
        )


def concealed_mark(mark: str) -> str:
    """Returns a mark with a digest for its value. Marks are compared in this form."""
    kind, _, value = mark.partition(":")
    return f"{kind}:{concealed(value)}"


def concealed_marks(marks: Marks) -> Marks:
    return marks._replace(values=tuple(map(concealed_mark, marks.values)))


def message_id_in(header: str) -> str:
    """Returns the id in a Message-ID or In-Reply-To header, without any comment beside it."""
    found = _BRACKETED.search(header)
    return bare(found[0] if found else header.partition(">")[0])


def mailbox_of(address: str) -> str:
    """Returns the address without the tag after a plus sign, which anyone can vary."""
    name, at, domain = bare(address).lower().partition("@")
    return (name.strip('"').partition("+")[0] or name) + at + domain.rstrip(".")


def addressee_keys(addresses: Iterable[str]) -> bytes:
    """Returns a hash of each address in lower case, one after another, by which a search finds it."""
    return b"".join(map(xxh3_64_digest, map(methodcaller("encode", errors="replace"), addresses)))


def address_key(address: str) -> bytes:
    """Returns how the keys of the records about a sender begin."""
    return digest(mailbox_of(address), 8)


def bare(text: str | None) -> str:
    """Returns an address or Message-ID without its angle brackets, and no longer than either may be."""
    return (text or "").strip().removeprefix("<").removesuffix(">")[:320]
