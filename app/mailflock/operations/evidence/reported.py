"""Finding the batch that a report is about. Nothing here changes the window."""

from contextlib import suppress
from typing import NamedTuple

from mailflock.engine.matching import best_match, has_own_content
from mailflock.engine.model import Model
from mailflock.engine.own_content import says_the_same
from mailflock.errors import InputError
from mailflock.pipeline.admission import matched
from mailflock.pipeline.context import Sight, in_context
from mailflock.pipeline.steps import member_of
from mailflock.pipeline.submission import Submission
from mailflock.reading.forwards import forwarded_in
from mailflock.reading.limits import MAX_MAIL_BYTES
from mailflock.reading.reading import Parsed, parse_group, read_group
from mailflock.reading.sifting import LeftOut
from mailflock.settings import Settings
from mailflock.window.ids import public_id
from mailflock.window.member import Member, concealed
from mailflock.window.queries import find_mails
from mailflock.window.records.aliases import missing
from mailflock.window.records.pinned_batches import PINS
from mailflock.window.stream import Stream


class Reported(NamedTuple):
    batch_id: bytes
    mail_id: bytes = b""
    is_weak: bool = False


def by_id(stream: Stream, mail_id: bytes) -> Reported:
    """Past the window, only the mails that a verdict or correction froze are known by their ids."""
    for member in stream.window.mails([mail_id]):
        return _as_reported(member)
    for batch_id, pin in PINS.scan(stream.window):
        for member in pin.members:
            if member.id == mail_id:
                return Reported(batch_id, mail_id, member.is_weak)
    raise missing("mail", public_id(stream.name, mail_id))


class Finder(NamedTuple):
    stream: Stream
    model: Model
    settings: Settings
    reporter: str

    def by_mail(self, raw: bytes, *, may_be_forward: bool = True) -> Reported | None:
        """Spam may carry a real notice, so a member is itself meant, unless the reporter wrote it."""
        parsed = self._parsed(raw)
        own, (attached, inline) = (
            self._sight(parsed),
            forwarded_in(parsed.mail) if may_be_forward else ([], None),
        )
        twin = self._twin(own)
        writers = {name.partition("@")[0] for name in (parsed.mail.sender, twin.user if twin else "")}
        is_theirs = self.reporter.partition("@")[0] in writers or bool(
            twin and twin.user == concealed(self.reporter)
        )
        if twin and not (is_theirs and (attached or inline)):
            return _as_reported(twin)
        for each in attached:
            with suppress(InputError):
                if found := self._whole(self._sight(self._parsed(each))):
                    return found
        if inline and (found := self._by_content(self._sight(self._parsed(inline)))):
            return found
        return None if is_theirs and may_be_forward else self._whole(own)

    def _parsed(self, raw: bytes) -> Parsed:
        (parsed,) = parse_group([Submission(raw)], max(MAX_MAIL_BYTES, self.settings.max_mail_bytes))
        if isinstance(parsed, InputError):
            raise parsed
        return parsed

    def _sight(self, parsed: Parsed) -> Sight:
        (reading,) = read_group([parsed], LeftOut(self.stream.likely_common))
        if isinstance(reading, InputError):
            raise reading
        return in_context(reading, member_of(reading, self.settings), self.stream)

    def _twin(self, sight: Sight) -> Member | None:
        """The member that it is. Spam may borrow a newsletter's Message-ID, so that alone proves nothing."""
        mail, idf = sight.member, self.model.feature_map.idf
        named = find_mails(self.stream.window, mail.message_id, "") if mail.message_id else []
        named.sort(key=lambda each: (each.body_digest != mail.body_digest, not each.was_to(self.reporter)))
        for each in named[:1]:
            is_same = each.body_digest == mail.body_digest or (
                self.model.scores(mail.fingerprint, [each.fingerprint])[0] >= self.settings.margin
                and says_the_same(mail.fingerprint, [each.fingerprint], idf)
            )
            if is_same and each.sender == mail.sender:
                return each
        return None

    def _whole(self, sight: Sight) -> Reported | None:
        if twin := self._twin(sight):
            return _as_reported(twin)
        sight, match = matched(sight, self.stream, self.model)
        if not match or match.score <= 0:
            return None
        is_own = has_own_content(sight.member.fingerprint, match, self.model)
        return Reported(match.loaded.batch.id, is_weak=match.score < self.settings.margin or not is_own)

    def _by_content(self, sight: Sight) -> Reported | None:
        """An inline forward has another program's headers and markup, which would spoil any score."""
        mail = sight.member.fingerprint
        matches = (best_match(mail, [each], self.model) for each in sight.near.candidates)
        same = [each for each in matches if each and has_own_content(mail, each, self.model)]
        return Reported(max(same, key=lambda each: each.score).loaded.batch.id) if same else None


def _as_reported(member: Member) -> Reported:
    return Reported(member.batch_id, member.id, member.is_weak)
