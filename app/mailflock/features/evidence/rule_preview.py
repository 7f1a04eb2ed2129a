"""What rules would have done to the mail in the window, had they been acting when it came."""

from collections import Counter, deque
from collections.abc import Sequence
from typing import NamedTuple

from mailflock.engine.batch import LoadedBatch, Witness, empty_batch
from mailflock.engine.decide import Policy, decide
from mailflock.engine.member import Member
from mailflock.engine.model import Model
from mailflock.engine.nearby import Nearby
from mailflock.engine.rules import has_totals_for
from mailflock.features.evidence.reports import REPORTS, evidence_in, witness_key
from mailflock.settings.policy import Rule
from mailflock.store.queries import BatchFilter, all_members, list_batches
from mailflock.store.stream import Stream
from mailflock.store.tables import Page, by_time

# Of one request.
_BATCHES = 200


class Effect(NamedTuple):
    loaded: LoadedBatch
    rule: Rule
    mails: int
    since: float


def effects_of(
    rules: Sequence[Rule], stream: Stream, model: Model, margin: float, cursor: bytes | None
) -> Page[Effect]:
    """Returns the effects on a page of batches, the largest first. People's verdicts are left out of it."""
    acting = [rule.model_copy(update={"observe": False}) for rule in rules]
    page = list_batches(stream, "size", BatchFilter(), _BATCHES, cursor)
    reached = (each for each in page.items if any(has_totals_for(rule, each.batch) for rule in acting))
    policy = Policy(margin, acting)
    return Page([found for each in reached for found in _replayed(each, stream, model, policy)], page.cursor)


def _replayed(loaded: LoadedBatch, stream: Stream, model: Model, policy: Policy) -> list[Effect]:
    """Builds the batch up again from nothing, mail by mail and report by report, and decides each mail."""
    reports = deque(sorted((each for _, each in REPORTS.scan(stream, loaded.batch.id)), key=by_time))
    so_far, mails, since = empty_batch(0, loaded.batch.id), Counter[str](), dict[str, float]()
    witnessed, reported = dict[bytes, Member](), {each.mail_id for each in reports}
    for member in all_members(stream, loaded):
        while reports and reports[0].time <= member.arrival / 1e6:
            batch, report = so_far.batch, reports.popleft()
            if report.mail_id and not report.is_taste:
                batch = batch.witnessing(witness_key(report.reporter), Witness(report.mail_id, report.kind))
            so_far = so_far._replace(batch=batch).with_counts(
                evidence=batch.evidence.plus(evidence_in([report]))
            )
        now = max(member.time, so_far.now)
        home = so_far._replace(now=now, witnessed=witnessed) if so_far.exemplars else None
        decision = decide(member, Nearby(stream.name, now, home=home), model, policy)
        so_far, (kind, _, name) = decision.after, decision.member.reason.partition(":")
        if member.is_flagged or member.is_trapped or member.id in reported:
            witnessed[member.id] = member
        if kind in ("rule", "verdict"):
            name = so_far.verdict.rule if kind == "verdict" and so_far.verdict else name
            mails[name] += 1
            since.setdefault(name, member.time)
    return [
        Effect(loaded, rule, mails[rule.name], since[rule.name])
        for rule in policy.rules
        if rule.name in mails
    ]
