"""The action for a mail, and the reason for it. No I/O.

Reasons are stable strings that logs, headers and metrics share; docs/policy.md lists them.
"""

from typing import get_args

from mailflock.policy.exemptions import FROM_VERDICTS
from mailflock.policy.facts import Facts
from mailflock.settings.policy import PolicySettings, Rule
from mailflock.window.distinct import seen_since
from mailflock.window.member import HOLDING_BACK, Action, Ruling
from mailflock.window.pin import Verdict

DEFAULT = Ruling("tag", "default")
WEAK_VERDICT = Ruling("tag", "weak:verdict")


def decide(facts: Facts, settings: PolicySettings) -> Ruling:
    """A verdict comes first. Rules decide where it only tags, as it does a weak match."""
    found = DEFAULT
    if facts.verdict:
        found = by_verdict(facts.verdict, facts, settings.margin)
    if settings.rules and found.action == "tag" and not found.reason.startswith("exempt:"):
        ruled = _by_rules(facts, settings)
        return ruled if found == DEFAULT or ruled.action != "tag" else found
    return found


def by_verdict(verdict: Verdict, facts: Facts, margin: float) -> Ruling:
    member, pinned_score = facts.member, facts.pinned_score
    if verdict.action in HOLDING_BACK:
        if member.exemption in FROM_VERDICTS:
            return Ruling("tag", f"exempt:{member.exemption}")
        if pinned_score is None or pinned_score < margin or not facts.has_own_content:
            return WEAK_VERDICT
    elif pinned_score is None or pinned_score <= 0:
        return WEAK_VERDICT
    return Ruling(verdict.action, "verdict")


def _by_rules(facts: Facts, settings: PolicySettings) -> Ruling:
    """The harshest rule that applies decides. One that only observes is named if no other applies."""
    member, rules = facts.member, [rule for rule in settings.rules if _applies(rule, facts)]
    if not rules:
        return DEFAULT
    rule = max(rules, key=lambda each: (not each.observe, get_args(Action).index(each.action)))
    if member.exemption:
        return Ruling("tag", f"exempt:{member.exemption}")
    is_weak = not member.opened_batch and ((member.score or 0) < settings.margin or not facts.has_own_content)
    if is_weak and rule.action in HOLDING_BACK:
        return Ruling("tag", f"weak:{rule.name}")
    return (
        Ruling("tag", f"observed:{rule.name}") if rule.observe else Ruling(rule.action, f"rule:{rule.name}")
    )


def _applies(rule: Rule, facts: Facts) -> bool:
    """Never to a mail that is alone, however many recipients it has."""
    batch, since = facts.batch, facts.now - rule.within
    return (
        (rule.streams is None or facts.stream in rule.streams)
        and batch.size >= max(rule.min_size or 0, 2)
        and batch.recipients >= (rule.min_recipients or 0)
        and batch.gained_since(since) >= (rule.min_mails or 0)
        and seen_since(batch.recent_senders, since) >= (rule.min_senders or 0)
        and seen_since(batch.recent_clients, since) >= (rule.min_client_addresses or 0)
    )
