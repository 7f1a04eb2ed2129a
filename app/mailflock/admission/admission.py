"""A mail's way, from its bytes to its commit. Every front end and every scan comes through here.

    bytes ──read──▶ Reading ──look up──▶ Nearby ──decide──▶ Decision ──commit──▶ store

Mails that wait together are decided in order in one transaction, so each sees those before it. If another
writer came first in a way that matters, they are looked up and decided again, but never read again.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby, islice
from operator import attrgetter

from msgspec.structs import replace

from mailflock.admission.arrival import Arrival, Assignment, NotRecordedError, Outcome, assignment_of
from mailflock.admission.writing import as_told, write_new, write_retry
from mailflock.engine.client import Client
from mailflock.engine.decide import Decision, Policy, decide
from mailflock.engine.ids import public_id, stored_id
from mailflock.engine.member import HOLDING_BACK
from mailflock.engine.model import Model
from mailflock.engine.nearby import Nearby
from mailflock.errors import InputError, MailflockError, StoreError
from mailflock.features.accounts.hijacking import verdict_for
from mailflock.features.accounts.verdicts import ACCOUNT_VERDICTS, account_key, verdict_on
from mailflock.features.accounts.volume import ACCOUNTS
from mailflock.features.alerts import own_mail
from mailflock.features.alerts.raising import tallied_as
from mailflock.features.customers.routing import as_shown_in, by_stream, common_action
from mailflock.features.senders.known import records_for, standing_of
from mailflock.features.senders.own_mail import is_bounce_of_own_mail
from mailflock.reading.reading import Reading, read, read_together
from mailflock.settings import Settings
from mailflock.store.backlog import Rank
from mailflock.store.index import Ballot
from mailflock.store.look_up import ballots_of, earlier_try, look_up
from mailflock.store.queries import find_batch
from mailflock.store.stream import Stream
from mailflock.store.submission import Submission, member_of
from mailflock.store.sweeping import trim
from mailflock.store.transaction import Transaction

# All of a group are answered together, and its commit holds Redis for some milliseconds.
GROUP_MAILS = 32
_GROUP_BYTES = 4 * 1024 * 1024
_others_of = attrgetter("others")


class Admission:
    def __init__(self, settings: Settings, model: Model) -> None:
        self.settings, self.model = settings, model
        self.outbound: Stream | None = None
        """It has the mail that the users of `milter_stream` send, if that is another stream."""
        self.streams: dict[str, Stream] = {}
        self.site: Stream | None = None
        """It has the records that belong to no stream."""

    def read(self, submission: Submission, stream: Stream) -> Arrival:
        """Reads the cheap parts of a mail, and finds its recipients' streams. Raises `InputError`."""
        return self._arrival(
            submission, read(submission.raw, self.settings.max_mail_bytes, stream.guess), stream
        )

    def _arrival(self, submission: Submission, reading: Reading, stream: Stream) -> Arrival:
        settings, envelope = self.settings, submission.envelope
        is_incoming = stream.name == settings.milter_stream and envelope.recipients and not envelope.user
        is_routed = settings.customers and is_incoming
        parts = self._for_each_customer(submission) if is_routed else [(submission, stream)]
        may_be_own = own_mail.ID_START in reading.head.message_id
        own_digest = own_mail.digest_of(submission.raw) if may_be_own else b""
        keeps_text = settings.keep_text and settings.keep_excerpts
        arrivals = []
        for part, home in parts:
            sketch = reading.sketch(home.guess)
            member = member_of(part, reading, sketch, settings, home.clock.now())
            member = replace(member, is_outbound=True) if home is self.outbound else member
            if is_routed:
                member = as_shown_in(home.name, member, reading, envelope, settings, is_shared=len(parts) > 1)
            arrivals.append(
                Arrival(part._replace(raw=b""), home, reading, sketch, member, keeps_text, own_digest)
            )
        arrivals[0].others = arrivals[1:]
        return arrivals[0]

    def needs_files(self, arrival: Arrival) -> bool:
        """Says whether a mail must wait for its files. One whose own text puts it under a hold need not."""
        if not (reading := arrival.reading) or not reading.has_unopened_files:
            return False
        with suppress(StoreError):
            if reading.has_own_text and not arrival.others:
                member = self._decide(Transaction(arrival.stream), arrival)[0].member
                return not (member.action in HOLDING_BACK and member.reason in ("verdict", "account"))
        return True

    def read_whole(self, submission: Submission, stream: Stream) -> Arrival:
        """Reads a mail with the files that it needs. Raises `InputError`."""
        return self._with_files(self.read(submission, stream))

    def read_in_groups(
        self, items: Iterable[Submission | InputError], stream: Stream
    ) -> Iterator[list[Arrival | InputError]]:
        """Reads mails and the files that they need, in groups that fit in memory and in one commit."""
        group, size = list[Submission | InputError](), 0
        for item in items:
            group.append(item)
            size += len(item.raw) if isinstance(item, Submission) else 0
            if len(group) == GROUP_MAILS or size > _GROUP_BYTES:
                yield self._read_group(group, stream)
                group, size = [], 0
        if group:
            yield self._read_group(group, stream)

    def _read_group(self, group: list[Submission | InputError], stream: Stream) -> list[Arrival | InputError]:
        mails = [each.raw for each in group if isinstance(each, Submission)]
        readings = iter(read_together(mails, self.settings.max_mail_bytes, stream.guess))
        arrivals = list[Arrival | InputError]()
        for item in group:
            if isinstance(item, InputError):
                arrivals.append(item)
            elif isinstance(reading := next(readings), InputError):
                arrivals.append(reading)
            else:
                try:
                    arrivals.append(self._with_files(self._arrival(item, reading, stream)))
                except InputError as error:
                    arrivals.append(error)
        return arrivals

    def _with_files(self, arrival: Arrival) -> Arrival:
        if self.needs_files(arrival):
            arrival.open_files()
        return arrival

    def try_out(self, arrival: Arrival) -> Decision:
        """Decides a mail from reads alone and stores nothing. Raises `InputError` or `StoreError`."""
        if arrival.others and not arrival.common_action:
            self._agree([*arrival.others, arrival])
        for each in arrival.others:
            self.try_out(each)
        decision, _ = self._decide(Transaction(self._stream_for(arrival)), arrival)
        arrival.propose(assignment_of(decision, arrival.stream.name), is_dry_run=True)
        return decision

    def admit(self, arrivals: Sequence[Arrival]) -> list[Outcome]:
        """Commits mails in order, and returns an outcome for each."""
        outcomes: list[Outcome] = []
        mails, is_any_shared = arrivals, any(map(_others_of, arrivals))
        arrivals = [part for each in mails for part in (each, *each.others)] if is_any_shared else mails
        try:
            for shared in filter(_others_of, mails):
                for other in shared.others:
                    other.may_be_stored = shared.may_be_stored
                with suppress(InputError):  # Its commit returns that.
                    self.try_out(shared)
            streams = list(map(self._stream_for, arrivals))
            for stream, run in groupby(streams):
                end = len(outcomes) + len(list(run))
                while len(outcomes) < end:
                    # After one more, the mails would have met a sweep if they had come one by one.
                    room = stream.most_mails + 1 - stream.known_mails
                    outcomes += self._commit(
                        arrivals[len(outcomes) : end][: room if room > 0 else end], stream
                    )
                    if stream.known_mails > stream.most_mails:
                        trim(stream)
        except StoreError as error:
            outcomes += self._not_recorded(arrivals[len(outcomes) :], error)
        return _one_for_each(mails, iter(outcomes)) if is_any_shared else outcomes

    def _for_each_customer(self, submission: Submission) -> list[tuple[Submission, Stream]]:
        """Returns the mail once for each of its recipients' streams, with only the recipients of that one."""
        envelope = submission.envelope
        return [
            (submission._replace(envelope=dataclasses.replace(envelope, recipients=own)), self.streams[name])
            for name, own in by_stream(envelope.recipients, self.settings).items()
        ]

    def _agree(self, parts: Sequence[Arrival]) -> None:
        """Finds the one action for a mail to several customers, as the mail server can take only one."""
        alone = (
            dataclasses.replace(each, submission=each.submission._replace(client=None), common_action=None)
            for each in parts
        )
        decisions = [self._decide(Transaction(self._stream_for(each)), each)[0] for each in alone]
        action = common_action([each.member.action for each in decisions])
        for each in parts:  # Another thread may have come first.
            each.common_action = parts[0].common_action or action

    def _commit(self, arrivals: Sequence[Arrival], stream: Stream) -> list[Outcome]:
        def plan(tx: Transaction) -> tuple[list[Outcome], Transaction]:
            self._fetch(tx, arrivals)
            return list(map(partial(self._admit_one, tx), arrivals)), tx

        outcomes, tx = stream.transact(plan, Rank.MAIL)
        for at, each in enumerate(outcomes if tx.joined_meanwhile else ()):
            if isinstance(each, Assignment) and (others := tx.joined_meanwhile.get(stored_id(each.batch_id))):
                outcomes[at] = dataclasses.replace(each, batch_size=max(1, each.batch_size + others))
        return outcomes

    def _fetch(self, tx: Transaction, arrivals: Sequence[Arrival]) -> None:
        """Reads in one trip what is near these mails, and the records about their senders and accounts."""
        ballots, records = list[Ballot](), list[bytes]()
        for each in arrivals:
            member, envelope = each.member, each.submission.envelope
            sender = tallied_as(member, envelope, tx.name, self.settings)
            ballots += ballots_of(tx.stream, member, each.reading, sender)
            records += records_for(member, envelope.recipients if member.is_outbound else ())
            for table in (ACCOUNT_VERDICTS, ACCOUNTS) if member.user else ():
                records.append(table.prefix + account_key(member.user))
        tx.fetch(ballots, records)

    def _admit_one(self, tx: Transaction, arrival: Arrival) -> Outcome:
        try:
            decision, nearby = self._decide(tx, arrival)
        except InputError as error:
            return error
        assignment = assignment_of(decision, tx.name)
        if told := arrival.propose(assignment):
            decision = as_told(tx, decision, arrival, told)
            assignment = dataclasses.replace(assignment, action=told.action, reason=told.reason)
        if earlier := nearby.earlier_try:
            write_retry(tx, arrival, earlier, decision.member)
        elif alerts := write_new(tx, decision, nearby, arrival, self.settings, self.outbound):
            assignment = dataclasses.replace(assignment, alert_id=public_id(tx.name, alerts[0]))
        return assignment

    def _decide(self, tx: Transaction, arrival: Arrival) -> tuple[Decision, Nearby]:
        settings, member, reading = self.settings, arrival.member, arrival.reading
        outbound = self.outbound if tx.name == settings.milter_stream else None
        if tx.name in settings.customer_streams:
            outbound = self.outbound or self.streams.get(settings.milter_stream)
        if member.standing.sender:
            member = replace(member, standing=standing_of(member, tx, outbound, member.time))
        may_be_bounce = reading and (reading.returned or arrival.submission.envelope.mail_from in ("", "<>"))
        if reading and may_be_bounce and settings.exempt_bounces:
            streams = [tx.stream, *filter(None, [outbound])]
            if is_bounce_of_own_mail(member, reading, streams):
                member = replace(member, exemption="bounce")
        if arrival.own_digest and self.site and own_mail.OWN_MAIL.get(self.site, arrival.own_digest):
            member = replace(member, exemption="alert")
        nearby = look_up(tx, member, reading, rules=settings.rules)
        if not nearby.earlier_try and (arrival.may_be_stored or arrival.told):
            nearby = _with_own_past(tx, arrival, nearby)
        if member.user:
            verdict = verdict_on(tx, member.user)
            if settings.account_rules and not verdict and not nearby.earlier_try:
                verdict = verdict_for(tx, member, arrival.submission.envelope, settings)
            nearby = nearby._replace(account_verdict=verdict)
        client = arrival.submission.client
        if arrival.common_action:
            client = (client or Client())._replace(common_action=arrival.common_action)
        policy = Policy(settings.margin, settings.rules, tx.stream.has_room_for_verdicts)
        decision = decide(member, nearby, self.model, policy, reading, client)
        if decision.sketch:
            arrival.sketch = decision.sketch
        return decision, nearby

    def _stream_for(self, arrival: Arrival) -> Stream:
        """Returns the mail's stream, which is another if that one has taken an earlier try of it."""
        other = arrival.submission.earlier_stream
        if other and other is not arrival.stream and earlier_try(other, arrival.member):
            arrival.stream = other
        return arrival.stream

    def _not_recorded(self, arrivals: Sequence[Arrival], error: StoreError) -> list[Outcome]:
        """Returns errors that say what to do with each mail, if it is only writes that fail."""
        for each in arrivals:
            each.may_be_stored = True
        if any(each.proposed for each in arrivals):
            with suppress(MailflockError):
                for each in arrivals:
                    if not each.proposed:
                        self.try_out(each)
        return [NotRecordedError(error, each.proposed) if each.proposed else error for each in arrivals]


def _one_for_each(mails: Sequence[Arrival], outcomes: Iterator[Outcome]) -> list[Outcome]:
    """Returns each mail's outcome, which is an error unless all its customers' streams have taken it."""
    joined = []
    for mail in mails:
        own = list(islice(outcomes, 1 + len(mail.others)))
        joined.append(next((each for each in own if isinstance(each, MailflockError)), own[0]))
        mail.may_be_stored |= isinstance(joined[-1], StoreError)
    return joined


def _with_own_past(tx: Transaction, arrival: Arrival, nearby: Nearby) -> Nearby:
    """Looks for the mail itself, which a commit without an answer may have stored, or for its told batch."""
    for stored in tx.mails([arrival.member.id]) if arrival.may_be_stored else ():
        return nearby._replace(home=find_batch(tx, stored.batch_id), earlier_try=stored)
    return nearby._replace(home=find_batch(tx, arrival.member.batch_id))
