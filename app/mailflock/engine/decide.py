"""The decision on one mail: its batch, its action and the reason.

This is the only place where a hold is decided. Posts, the milter, scans, retries, dry runs, previews, recall
and `try-rules` all call `decide`, so they cannot disagree.
"""

from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from mailflock.engine.batch import (
    EARLY_EXEMPLARS,
    LoadedBatch,
    Witness,
    empty_batch,
    id_in,
    join_of,
    subject_in,
)
from mailflock.engine.client import Client
from mailflock.engine.distinct import frequent, hashed
from mailflock.engine.exemptions import FROM_VERDICTS
from mailflock.engine.judging import extension_of, judged_by_pin, judged_by_rule
from mailflock.engine.kept_blocks import match_with_kept_blocks
from mailflock.engine.matching import VERY_SAME, Match, as_a_copy, best_match
from mailflock.engine.member import HARSHNESS, HOLDING_BACK, Member, Ruling, mailbox_of
from mailflock.engine.model import Model
from mailflock.engine.nearby import Nearby
from mailflock.engine.pin import Pin, Verdict, pin_with
from mailflock.engine.reach import Judged, Spared, why_spared
from mailflock.engine.reasons import mark_id
from mailflock.engine.rules import harshest_rule
from mailflock.errors import InputError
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
    is_review: bool = False
    """A stored mail may then set off a rule's verdict, on evidence that has come since."""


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
    spared: Spared | None = None
    """What the mail lacked, if its reason is a weak match."""


class _Finding(NamedTuple):
    """What a batch's verdict and the rules say of one mail."""

    ruling: Ruling
    spared: Spared | None = None
    to_freeze: Sequence[Member] = ()
    """The mails on which `rule` now gives a verdict, or to which the standing one is extended."""
    rule: Rule | None = None
    cleared: Sequence[Member] = ()


_UNTOUCHED = _Finding(DEFAULT)


def decide(
    member: Member,
    nearby: Nearby,
    model: Model,
    policy: Policy,
    reading: Reading | None = None,
    client: Client | None = None,
) -> Decision:
    """Returns what becomes of a mail, in the hands of `client` if that does not simply do as it is told."""
    member, sketch, match = _matched(member, nearby, model, reading)
    if nearby.copied and not nearby.home and not (match and _is_firm(match.score, policy.margin)):
        match = _held_original(member, nearby, model, policy.margin) or match
    joined = nearby.home or (match.loaded if match and match.score > 0 else None)
    if joined and nearby.earlier_try:
        member, before, after = _retried(member, nearby.earlier_try), joined, joined
    else:
        member, before, after = place(member, nearby, joined, match, policy.margin)[:3]

    found = _UNTOUCHED
    if joined and (joined.pin or policy.rules):
        found = _for_batch(member, after, match, nearby.stream, model, policy)
    ruling = found.ruling
    if nearby.account_verdict and not (nearby.account_verdict.rule and member.exemption):
        ruling = _harsher(ruling, Ruling(nearby.account_verdict.action, "account"))
    if client:
        ruling = client.carrying_out(ruling)
    lacked = (found.spared.why, *map(mark_id, found.spared.marks)) if found.spared else ()
    member = replace(member, action=ruling.action, reason=ruling.reason, lacked=lacked)
    if nearby.earlier_try and not policy.is_review:
        return Decision(member, before, after, match, sketch, spared=found.spared)
    if (member.is_flagged or member.is_trapped) and not member.is_weak and found.ruling.reason != "verdict":
        after = _witnessing(member, after)

    # While an operator waits for a turn at the batch, a later mail changes the verdict.
    if not found.to_freeze or before.claim or (found.rule and not policy.may_give_verdicts):
        return Decision(member, before, after, match, sketch, spared=found.spared)
    if found.rule:
        pin = pin_with(_verdict_by(found.rule, after), before.pin, found.to_freeze)
        pin = replace(pin, cleared=tuple(each.frozen() for each in found.cleared))
    else:
        pin = (before.pin or Pin()).extended_to([found.to_freeze])
    return Decision(member, before, after.with_pin(pin), match, sketch, found.rule)


def _witnessing(member: Member, loaded: LoadedBatch) -> LoadedBatch:
    """Returns the batch with a flagged mail among its witnesses. One mailbox is one witness."""
    who = hashed(mailbox_of(member.recipients[0]) if member.recipients else member.id.hex())
    return loaded._replace(batch=loaded.batch.witnessing(who, Witness(member.id, "spam")))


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
        sketch, found = match_with_kept_blocks(member, reading, sketch, nearby, model) or (sketch, None)
    if sketch and sketch.fingerprint is not member.fingerprint:
        member = sketched(member, sketch)
    match = found or best_match(member, nearby.candidates, model)
    if match and nearby.earlier_try and nearby.earlier_try.id in map(id_in, match.loaded.pinned):
        match = match._replace(pinned_score=VERY_SAME)
    return member, sketch, match


_pin_in = attrgetter("pin")


def _held_original(member: Member, nearby: Nearby, model: Model, margin: float) -> Match | None:
    """Finds the held batch that has a mail with this sender, subject and text already.

    Exemplars follow the order of arrival, which a flood changes. A copy must not get out by coming late.
    """
    held = [each for each in nearby.candidates if each.batch.id == nearby.copied and each.holds_back]
    match = as_a_copy(member, held[0], model) if held else None
    return match if match and _is_firm(match.score, margin) else None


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
    mail: Member, loaded: LoadedBatch, match: Match | None, stream: str, model: Model, policy: Policy
) -> _Finding:
    """Returns what the batch's verdict and the rules say. `loaded` has the mail counted."""
    # The mail is compared with those before it, while rules go by the counts that include it.
    match = match or Match(loaded, 0, None, b"")
    match = match._replace(loaded=match.loaded._replace(batch=loaded.batch))
    by_verdict, verdict = _by_verdict(mail, match, model, policy.margin), loaded.verdict
    # A person's verdict comes first. Rules decide where it only tags, as it does a mail that it spares.
    is_open = by_verdict.ruling.action == "tag" or (verdict and verdict.rule and not by_verdict.to_freeze)
    rules = [each for each in policy.rules if not each.only_strangers or mail.is_from_a_stranger]
    if not is_open or not (rule := harshest_rule(rules, loaded, stream)):
        return by_verdict
    by_rule = _by_rule(rule, mail, match, model, policy.margin)
    is_harsher = HARSHNESS[by_rule.ruling.action] > HARSHNESS[by_verdict.ruling.action]
    return by_rule if by_verdict.ruling == DEFAULT or is_harsher else by_verdict


def _by_verdict(mail: Member, match: Match, model: Model, margin: float) -> _Finding:
    """Returns what the batch's verdict says, which evidence may just now extend to this mail."""
    if not (verdict := match.loaded.verdict):
        return _UNTOUCHED
    reached, pinned_score = Ruling(verdict.action, "verdict"), match.pinned_score or 0
    if verdict.action not in HOLDING_BACK:
        return _Finding(reached if pinned_score > 0 else _WEAK_VERDICT)
    if mail.exemption in FROM_VERDICTS or (mail.exemption and verdict.rule):
        return _Finding(Ruling("tag", f"exempt:{mail.exemption}"))
    # A verdict that asks for nothing else must not follow a batch that drifts.
    score = pinned_score if verdict.whole_template else max(pinned_score, match.score)
    if not _is_firm(score, margin):
        return _Finding(_WEAK_VERDICT, Spared("score"))
    judged = judged_by_pin(match.loaded)
    if not (spared := why_spared(mail, judged, model)):
        return _Finding(reached)
    variant = extension_of(match.loaded, model)
    if variant and not why_spared(mail, judged._replace(groups=[variant]), model):
        return _Finding(reached, to_freeze=variant)
    return _Finding(_WEAK_VERDICT, spared)


def _by_rule(rule: Rule, mail: Member, match: Match, model: Model, margin: float) -> _Finding:
    """Returns what a rule says that applies to the batch, with any verdict that it now gives."""
    if mail.exemption:
        return _Finding(Ruling("tag", f"exempt:{mail.exemption}"))
    judged, verdict = Judged([match.loaded.exemplars]), match.loaded.verdict
    if rule.action in HOLDING_BACK:
        judged = judged_by_rule(rule, match.loaded, model)
        if spared := why_spared(mail, judged, model) if _is_firm(match.score, margin) else Spared("score"):
            return _Finding(Ruling("tag", f"weak:{rule.name}"), spared)
    if rule.observe:
        return _Finding(Ruling("tag", f"observed:{rule.name}"))
    ruling = Ruling(rule.action, f"rule:{rule.name}")
    is_new = not verdict or (verdict.rule and HARSHNESS[rule.action] > HARSHNESS[verdict.action])
    if not rule.verdict_for or not is_new:
        return _Finding(ruling)
    # In place of a milder verdict it keeps that one's judged mails.
    frozen = [mail] if match.loaded.holds_back else [*chain(*judged.groups), mail]
    return _Finding(ruling, None, frozen, rule, judged.cleared)


def _is_firm(score: float, margin: float) -> bool:
    return score > 0 and score >= margin


def _verdict_by(rule: Rule, loaded: LoadedBatch) -> Verdict:
    evidence, ends = loaded.batch.evidence.in_words(loaded.batch.size), loaded.now + (rule.verdict_for or 0)
    return Verdict(
        rule.action, loaded.now, f"rule {rule.name}", evidence, ends, rule=rule.name, recall=rule.recall
    )


def _harsher(first: Ruling, second: Ruling) -> Ruling:
    return second if HARSHNESS[second.action] > HARSHNESS[first.action] else first
