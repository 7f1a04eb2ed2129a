"""The action for a mail, and the reason for it. No I/O.

Reasons are stable strings that logs, headers and metrics share; docs/policy.md lists them.
"""

from typing import NamedTuple, get_args

from mailflock.policy.exemptions import FROM_VERDICTS
from mailflock.settings.policy import PolicySettings, Rule
from mailflock.window.batch import Batch
from mailflock.window.distinct import seen_since
from mailflock.window.member import Action, Member
from mailflock.window.pin import Verdict

HOLDING_BACK: tuple[Action, ...] = ("hold", "defer", "reject")


class Ruling(NamedTuple):
    action: Action
    reason: str


DEFAULT = Ruling("tag", "default")
WEAK_VERDICT = Ruling("tag", "weak:verdict")


def by_verdict(verdict: Verdict, member: Member, pinned_score: float | None, margin: float) -> Ruling:
    if verdict.action in HOLDING_BACK:
        if member.exemption in FROM_VERDICTS:
            return Ruling("tag", f"exempt:{member.exemption}")
        if pinned_score is None or pinned_score < margin:
            return WEAK_VERDICT
    elif pinned_score is None or pinned_score <= 0:
        return WEAK_VERDICT
    return Ruling(verdict.action, "verdict")


def by_rules(settings: PolicySettings, stream: str, batch: Batch, member: Member, now: float) -> Ruling:
    """The harshest rule that applies decides. One that only observes is named if no other applies."""
    rules = [rule for rule in settings.rules if _applies(rule, stream, batch, now)]
    if not rules:
        return DEFAULT
    rule = max(rules, key=lambda each: (not each.observe, get_args(Action).index(each.action)))
    if member.exemption:
        return Ruling("tag", f"exempt:{member.exemption}")
    is_weak = not member.opened_batch and (member.score or 0) < settings.margin
    if is_weak and rule.action in HOLDING_BACK:
        return Ruling("tag", f"weak:{rule.name}")
    return (
        Ruling("tag", f"observed:{rule.name}") if rule.observe else Ruling(rule.action, f"rule:{rule.name}")
    )


def _applies(rule: Rule, stream: str, batch: Batch, now: float) -> bool:
    """Never to a mail that is alone, however many recipients it has."""
    since = now - rule.within
    return (
        (rule.streams is None or stream in rule.streams)
        and batch.size >= max(rule.min_size or 0, 2)
        and batch.recipients >= (rule.min_recipients or 0)
        and batch.gained_since(since) >= (rule.min_mails or 0)
        and seen_since(batch.recent_senders, since) >= (rule.min_senders or 0)
        and seen_since(batch.recent_clients, since) >= (rule.min_client_addresses or 0)
    )
