"""Finding the batch that a report is about. Nothing here changes the window."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, Self

from mailflock.engine.batch import LoadedBatch, fingerprint_in
from mailflock.engine.comparing import keys_of, resembles
from mailflock.engine.decide import Decision, Policy, decide
from mailflock.engine.ids import public_id
from mailflock.engine.matching import best_match
from mailflock.engine.member import Member, mailbox_of
from mailflock.engine.model import Model
from mailflock.engine.nearby import Nearby
from mailflock.engine.pin import USUALLY_PINNED
from mailflock.errors import InputError
from mailflock.features.customers.routing import open_to_reporter
from mailflock.reading.digests import concealed
from mailflock.reading.limits import MAX_MAIL_BYTES
from mailflock.reading.reading import Reading, read
from mailflock.settings import Settings
from mailflock.store.look_up import look_up
from mailflock.store.queries import find_mails, missing
from mailflock.store.stream import Stream
from mailflock.store.submission import Submission, member_of
from mailflock.store.tables import PINS
from mailflock.store.transaction import Transaction


class Reported(NamedTuple):
    batch_id: bytes
    mail: Member | None = None
    """It is None if the report brought a mail that is like the batch's, and is not known itself."""
    is_weak: bool = False
    is_familiar: bool = False

    @classmethod
    def of(cls, mail: Member, batch_id: bytes = b"") -> Self:
        return cls(batch_id or mail.batch_id, mail, mail.is_weak, mail.standing.is_familiar)


def by_id(stream: Stream, mail_id: bytes) -> Reported:
    """Finds a mail by its id. Past the window, only those that a verdict or correction froze are known."""
    for member in stream.mails([mail_id]):
        return Reported.of(member)
    for batch_id, pin in PINS.scan(stream):
        for member in pin.members:
            if member.id == mail_id:
                return Reported.of(member, batch_id)
    raise missing("mail", public_id(stream.name, mail_id))


def by_mail(
    streams: Sequence[Stream],
    raw: bytes,
    reporter: str,
    model: Model,
    settings: Settings,
    *,
    may_be_forward: bool,
) -> tuple[Stream, Reported] | None:
    """Finds the mail that a user sent in, or the one that it forwards, in the stream that knows it best."""
    reading, attached, inline = _opened(raw, settings), list[Reading](), None
    if may_be_forward:
        files, text = reading.forwarded()
        inline = _opened(text, settings) if text else None
        for each in files:
            with suppress(InputError):
                attached.append(_opened(each, settings))
    finders = (
        _Finder(each, model, settings, reporter) for each in open_to_reporter(streams, reporter, settings)
    )
    found = [
        (each.stream, about)
        for each in finders
        if (about := each.find(reading, attached, inline, may_be_forward))
    ]

    def doubt(about: Reported) -> tuple[bool, ...]:
        # A mail to several customers is in each one's stream, and a login may lack its domain.
        return not about.mail, not (about.mail and _went_to(about.mail, reporter)), about.is_weak

    return min(found, key=lambda pair: doubt(pair[1]), default=None)


def login_behind(streams: Sequence[Stream], raw: bytes, alias: str, model: Model, settings: Settings) -> str:
    """Returns the user who logged in to send this forward, whom a mail server forgets at a content filter."""
    reading = _opened(raw, settings)
    for stream in streams:
        if login := _Finder(stream, model, settings, "").login_behind(reading, mailbox_of(alias)):
            return mailbox_of(login)
    raise InputError(
        "a report counts only from a user who has logged in, and mailflock saw no such user send this one"
    )


def _went_to(mail: Member, alias: str) -> bool:
    """Says whether a mail was sent to an alias. A virtual map may since have changed the domain."""
    name = alias.partition("@")[0]
    return mail.was_to(alias) or any(mailbox_of(each).partition("@")[0] == name for each in mail.recipients)


def _opened(raw: bytes, settings: Settings) -> Reading:
    reading = read(raw, max(MAX_MAIL_BYTES, settings.max_mail_bytes))
    reading.open_files()
    return reading


class _Finder(NamedTuple):
    stream: Stream
    model: Model
    settings: Settings
    reporter: str

    def find(
        self, reading: Reading, attached: list[Reading], inline: Reading | None, may_be_forward: bool
    ) -> Reported | None:
        """Returns what a report is about. Spam may carry a real notice, so only a forward is looked into."""
        _, decision = self._decided(reading)
        twin = self._twin(decision.member)
        writers = {name.partition("@")[0] for name in (reading.head.sender, twin.user if twin else "")}
        is_theirs = self.reporter.partition("@")[0] in writers or bool(
            twin and twin.user == concealed(self.reporter)
        )
        if twin and not (is_theirs and (attached or inline)):
            return Reported.of(twin)
        for each in attached:
            if found := self._as_a_whole(self._decided(each)[1]):
                return found
        if inline and (found := self._by_content(*self._decided(inline))):
            return found
        return None if is_theirs and may_be_forward else self._as_a_whole(decision)

    def login_behind(self, reading: Reading, alias: str) -> str:
        """Returns who sent a mail to the alias. Others who got a user's mail could pass it on there."""
        mail = self._decided(reading)[1].member
        sent = (each for each in self._named(mail) if each.user and _went_to(each, alias))
        return next((each.user for each in sent if self._is_same(mail, each)), "")

    def _decided(self, reading: Reading) -> tuple[Nearby, Decision]:
        member = member_of(Submission(b""), reading, reading.sketch(), self.settings, self.stream.now)
        nearby = look_up(Transaction(self.stream), member, reading)
        return nearby, decide(member, nearby, self.model, Policy(self.settings.margin), reading)

    def _twin(self, mail: Member) -> Member | None:
        """Returns the member that a mail is. Spam may borrow a Message-ID, so that alone proves nothing."""
        named = self._named(mail)
        named.sort(key=lambda each: (each.body_digest != mail.body_digest, not each.was_to(self.reporter)))
        return named[0] if named and self._is_same(mail, named[0]) else None

    def _named(self, mail: Member) -> list[Member]:
        return find_mails(self.stream, mail.message_id, "") if mail.message_id else []

    def _is_same(self, mail: Member, known: Member) -> bool:
        score = float(self.model.scores(mail.fingerprint, [known.fingerprint])[0])
        has_its_body = known.body_digest == mail.body_digest or self._is_firm(mail, [known], score)
        return has_its_body and known.sender == mail.sender

    def _as_a_whole(self, decision: Decision) -> Reported | None:
        mail, match = decision.member, decision.match
        if twin := self._twin(mail):
            return Reported.of(twin)
        if not match or mail.opened_batch:
            return None
        is_firm = self._is_firm(mail, match.loaded.exemplars + match.loaded.pinned, match.score)
        return _unknown_in(match.loaded, mail)._replace(is_weak=not is_firm)

    def _is_firm(self, mail: Member, others: list[Member], score: float) -> bool:
        return score > 0 and score >= self.settings.margin and self._resembles(mail, others)

    def _resembles(self, mail: Member, others: list[Member]) -> bool:
        nearest = list(map(fingerprint_in, others[:USUALLY_PINNED]))
        return bool(nearest) and resembles(mail.fingerprint, nearest, self.model.feature_map.idf)

    def _by_content(self, nearby: Nearby, decision: Decision) -> Reported | None:
        """Finds an inline forward's batch by its text, as its headers and markup are another program's."""
        mail = decision.member
        same = [each for each in nearby.candidates if self._resembles(mail, each.exemplars + each.pinned)]
        matches = filter(None, (best_match(mail, [each], self.model) for each in same))
        best = max(matches, key=lambda each: each.score, default=None)
        return _unknown_in(best.loaded, mail) if best else None


def _unknown_in(loaded: LoadedBatch, mail: Member) -> Reported:
    """Returns a report on a mail without an envelope. It is familiar if such a member has all its links."""
    links = {each for each in keys_of(mail) if each.startswith("link:")}
    is_familiar = any(each.standing.is_familiar and links <= keys_of(each) for each in loaded.exemplars)
    return Reported(loaded.batch.id, is_familiar=is_familiar)
