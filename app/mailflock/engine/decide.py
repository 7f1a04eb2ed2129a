"""The decision on one mail: its batch, its action and the reason.

This is the only place where a hold is decided. Posts, the milter, scans, retries, dry runs, previews, recall
and `try-rules` all call `decide`, so they cannot disagree.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from mailflock.engine.batch import EARLY_EXEMPLARS, LoadedBatch, empty_batch, id_in, join_of, subject_in
from mailflock.engine.distinct import frequent
from mailflock.engine.exemptions import FROM_VERDICTS
from mailflock.engine.kept_blocks import match_with_kept_blocks
from mailflock.engine.matching import Match, best_match
from mailflock.engine.member import HARSHNESS, HOLDING_BACK, Action, Member, Ruling
from mailflock.engine.model import Model
from mailflock.engine.nearby import Nearby
from mailflock.engine.pin import Verdict, pin_with
from mailflock.engine.reach import VERY_SAME, reaches
from mailflock.engine.rules import harshest_rule
from mailflock.errors import InputError
from mailflock.reading.fingerprint import Fingerprint
from mailflock.reading.reading import Reading, Sketch
from mailflock.settings.policy import Rule

DEFAULT = Ruling("tag", "default")
_WEAK_VERDICT = Ruling("tag", "weak:verdict")
# A mail becomes an exemplar if its batch is not yet indexed under this share of its keys.
_NOVEL_SHARE = 0.25
# Hosts and threads read the clock at slightly different moments.
_CLOCK_SLACK_SECONDS = 60


class Policy(NamedTuple):
    margin: float = 0.0
    rules: Sequence[Rule] = ()
    may_give_verdicts: bool = True
    """It is false while a stream has too many verdicts. Rules then act mail by mail."""


class Decision(NamedTuple):
    member: Member
    """The mail as it is to be stored, with its batch, its action and the reason."""
    before: LoadedBatch
    """Its batch as it was, which is empty if the mail opens it."""
    after: LoadedBatch
    """Its batch with the mail counted, and with any verdict that a rule has just given."""
    match: Match | None = None
    """The nearest batch, also if the mail did not join it."""
    sketch: Sketch | None = None
    rule: Rule | None = None
    """The rule that has just given the batch a verdict."""


def decide(
    member: Member,
    nearby: Nearby,
    model: Model,
    policy: Policy,
    reading: Reading | None = None,
    filter_action: Action | None = None,
) -> Decision:
    """Returns what becomes of a mail. `filter_action` is what the site's filter does with it in any case."""
    member, sketch, match = _matched(member, nearby, model, reading)
    mail, joined = member.fingerprint, nearby.home or (match.loaded if match and match.score > 0 else None)
    if joined and nearby.earlier_try:
        member, before, after = _retried(member, nearby.earlier_try), joined, joined
    else:
        member, before, after = place(member, nearby, joined, match, policy.margin)[:3]

    ruling, rule = DEFAULT, None
    if joined and (joined.pin or policy.rules):
        ruling, rule = _for_batch(mail, member.exemption, after, match, nearby.stream, model, policy)
    if nearby.account_verdict:
        ruling = _harsher(ruling, Ruling(nearby.account_verdict.action, "account"))
    if filter_action:
        ruling = _harsher(ruling, Ruling(filter_action, "filter"))
    member = replace(member, action=ruling.action, reason=ruling.reason)

    # While an operator waits for a turn at the batch, a later mail gives the verdict.
    if not rule or not policy.may_give_verdicts or nearby.earlier_try or before.claim:
        return Decision(member, before, after, match, sketch)
    pin = pin_with(_verdict_by(rule, after), before.pin, [*before.exemplars, member])
    return Decision(member, before, after.with_pin(pin), match, sketch, rule)


def place(
    member: Member, nearby: Nearby, joined: LoadedBatch | None, match: Match | None = None, margin: float = 0
) -> Decision:
    """Returns the mail counted in `joined`, or else in a new batch with any id that the mail names."""
    before = joined or empty_batch(nearby.now, member.batch_id)
    batch, score = before.batch, round(match.score, 4) if match else None
    member = replace(member, batch_id=batch.id, score=score, opened_batch=not joined)
    if joined:
        member = replace(member, is_weak=match.score < margin, likest=match.likest) if match else member
        counted = [member] if batch.size > 1 else [*before.exemplars, member]
        batch = replace(batch, subjects=frequent(batch.subjects, map(subject_in, counted)))
    if batch.last_time > nearby.now + _CLOCK_SLACK_SECONDS:
        batch = batch.set_back_to(nearby.now)
    after = before._replace(batch=batch.joined_by([join_of(member)]))
    if batch.in_window < EARLY_EXEMPLARS or _is_novel(member, nearby):
        after = after.with_exemplars([*before.exemplars, member])
    return Decision(member, before, after)


def sketched(member: Member, sketch: Sketch) -> Member:
    """Returns the mail with this sketch's fingerprint. Its subject stays, as that may have to be empty."""
    fingerprint = sketch.fingerprint._replace(subject=member.fingerprint.subject)
    return replace(member, fingerprint=fingerprint, packed_blocks=sketch.own_blocks)


def _matched(
    member: Member, nearby: Nearby, model: Model, reading: Reading | None
) -> tuple[Member, Sketch | None, Match | None]:
    """Returns the mail as it is compared, the sketch that this came from, and its best batch."""
    if home := nearby.home:
        # A stored mail would match itself, which says nothing. A verdict that was given on it does reach it.
        own_id = (nearby.earlier_try or member).id
        others = [each for each in home.exemplars if each.id != own_id]
        nearby = nearby._replace(candidates=[home._replace(exemplars=others)], judged=[home])
    sketch, found = nearby.sketch, None
    if reading and sketch and (nearby.judged or any(map(_pin_in, nearby.candidates))):
        sketch, found = match_with_kept_blocks(reading, sketch, nearby, model) or (sketch, None)
    if sketch and sketch.fingerprint is not member.fingerprint:
        member = sketched(member, sketch)
    match = found or best_match(member.fingerprint, nearby.candidates, model)
    if match and nearby.earlier_try and nearby.earlier_try.id in map(id_in, match.loaded.pinned):
        match = match._replace(pinned_score=VERY_SAME)
    return member, sketch, match


_pin_in = attrgetter("pin")


def _is_novel(member: Member, nearby: Nearby) -> bool:
    """Says whether the mail would be a useful exemplar. A near copy would only push out one that differs."""
    keys = member.fingerprint.keys
    unknown = [key for key in keys if member.batch_id not in nearby.postings.get(key, b"")]
    return len(unknown) > _NOVEL_SHARE * len(keys)


def _retried(member: Member, earlier: Member) -> Member:
    """Returns the earlier try with the queue id of this one. It stays in its batch, and counts once."""
    if member.retry_content != earlier.retry_content:
        raise InputError("this idempotency key was already used for a different mail")
    again = replace(earlier, exemption=earlier.exemption or member.exemption)
    if member.queue_id in ("", earlier.queue_id):
        return again
    former = earlier.queue_id if earlier.was_accepted else earlier.former_queue_id
    return replace(again, queue_id=member.queue_id, server=member.server, former_queue_id=former)


def _for_batch(
    mail: Fingerprint,
    exemption: str,
    loaded: LoadedBatch,
    match: Match | None,
    stream: str,
    model: Model,
    policy: Policy,
) -> tuple[Ruling, Rule | None]:
    """Returns what the batch's verdict and the rules say, and any rule that gives it a verdict."""
    verdict, exempt = loaded.verdict, Ruling("tag", f"exempt:{exemption}")
    score, pinned_score = (match.score, match.pinned_score) if match else (None, None)
    judged = match.loaded if match else loaded

    if not verdict:
        found = DEFAULT
    elif verdict.action not in HOLDING_BACK:
        found = Ruling(verdict.action, "verdict") if (pinned_score or 0) > 0 else _WEAK_VERDICT
    elif exemption in FROM_VERDICTS or (exemption and verdict.rule):
        return exempt, None
    elif reaches(mail, judged, pinned_score, policy.margin, model):
        found = Ruling(verdict.action, "verdict")
    else:
        found = _WEAK_VERDICT

    # A person's verdict comes first. Rules decide where it only tags, as it does a weak match.
    is_open = found.action == "tag" or (verdict and verdict.rule)
    if not is_open or not (rule := harshest_rule(policy.rules, loaded, stream)):
        return found, None
    if exemption:
        ruled = exempt
    elif rule.action in HOLDING_BACK and not reaches(mail, judged, score, policy.margin, model):
        ruled = Ruling("tag", f"weak:{rule.name}")
    elif rule.observe:
        ruled = Ruling("tag", f"observed:{rule.name}")
    else:
        ruled = Ruling(rule.action, f"rule:{rule.name}")
    is_new = not verdict or (verdict.rule and HARSHNESS[rule.action] > HARSHNESS[verdict.action])
    gives = rule.verdict_for and is_new and ruled.reason.startswith("rule:")
    return ruled if found == DEFAULT else _harsher(found, ruled), rule if gives else None


def _verdict_by(rule: Rule, loaded: LoadedBatch) -> Verdict:
    evidence, ends = loaded.batch.evidence.in_words(loaded.batch.size), loaded.now + (rule.verdict_for or 0)
    return Verdict(rule.action, loaded.now, f"rule {rule.name}", evidence, ends, rule=rule.name)


def _harsher(first: Ruling, second: Ruling) -> Ruling:
    return second if HARSHNESS[second.action] > HARSHNESS[first.action] else first
