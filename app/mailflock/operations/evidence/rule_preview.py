"""What rules would have done to the mail in the window, had they been acting when it came."""

from collections import Counter, deque
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from mailflock.engine.model import Model
from mailflock.engine.own_content import says_the_same
from mailflock.policy.facts import Facts
from mailflock.policy.rules import harshest_rule, has_totals_for
from mailflock.policy.ruling import by_rule
from mailflock.settings.policy import Rule
from mailflock.window.backlog import join_of
from mailflock.window.batch import MAX_EXEMPLARS, Batch, LoadedBatch
from mailflock.window.member import Member
from mailflock.window.queries import BatchFilter, all_members, list_batches
from mailflock.window.records.records import Page
from mailflock.window.records.reports import REPORTS, evidence_in
from mailflock.window.stream import Stream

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
    """The largest batches first. People's verdicts are left out of it."""
    acting = [rule.model_copy(update={"observe": False}) for rule in rules]
    page = list_batches(stream, "size", BatchFilter(), _BATCHES, cursor)
    reached = (each for each in page.items if any(has_totals_for(rule, each.batch) for rule in acting))
    return Page(
        [found for each in reached for found in _replayed(each, acting, stream, model, margin)], page.cursor
    )


def _replayed(
    loaded: LoadedBatch, rules: list[Rule], stream: Stream, model: Model, margin: float
) -> list[Effect]:
    batch, earlier = Batch(loaded.batch.id), deque[Member](maxlen=MAX_EXEMPLARS)
    reports = deque(
        sorted((each for _, each in REPORTS.scan(stream.window, batch.id)), key=lambda each: each.time)
    )
    standing, until, mails, since = None, 0.0, Counter[Rule](), dict[Rule, float]()
    for member in all_members(stream.window, loaded):
        while reports and reports[0].time <= member.arrival / 1e6:
            batch = replace(batch, evidence=batch.evidence.plus(evidence_in([reports.popleft()])))
        batch = batch.joined_by([join_of(member)])
        others = [each.fingerprint for each in earlier]
        is_own = partial(says_the_same, member.fingerprint, others, model.feature_map.idf)
        facts = Facts(stream.name, member.time, member, batch, None, None, is_own)
        rule = standing if member.time < until else harshest_rule(rules, facts)
        if rule and by_rule(rule, facts, margin).reason.startswith("rule:"):
            mails[rule] += 1
            since.setdefault(rule, member.time)
            if rule.verdict_for and member.time >= until:
                standing, until = rule, member.time + rule.verdict_for
        earlier.append(member)
    return [Effect(loaded, rule, count, since[rule]) for rule, count in mails.items()]
