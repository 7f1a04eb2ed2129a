"""The action for a mail, and the reason for it. No I/O.

Reasons are stable strings that logs, headers and metrics share; docs/policy.md lists them.
"""

from typing import NamedTuple

from mailflock.policy.exemptions import FROM_VERDICTS
from mailflock.policy.facts import Facts
from mailflock.policy.rules import harshest_rule
from mailflock.settings.policy import PolicySettings, Rule
from mailflock.window.member import HOLDING_BACK, Ruling, harshness
from mailflock.window.pin import Verdict

DEFAULT = Ruling("tag", "default")
WEAK_VERDICT = Ruling("tag", "weak:verdict")


class Decision(NamedTuple):
    ruling: Ruling
    giving: Rule | None
    """The rule that gives the batch a verdict."""


def decide(facts: Facts, settings: PolicySettings) -> Decision:
    """What holds for its batch, unless its account's verdict or the site's filter is harsher."""
    ruling, giving = _for_batch(facts, settings)
    if facts.account_verdict:
        ruling = _harsher(ruling, Ruling(facts.account_verdict.action, "account"))
    if facts.filter_action:
        ruling = _harsher(ruling, Ruling(facts.filter_action, "filter"))
    return Decision(ruling, giving)


def by_verdict(verdict: Verdict, facts: Facts, margin: float) -> Ruling:
    member, pinned_score = facts.member, facts.pinned_score
    if verdict.action in HOLDING_BACK:
        if member.exemption in FROM_VERDICTS or (member.exemption and verdict.rule):
            return Ruling("tag", f"exempt:{member.exemption}")
        if pinned_score is None or pinned_score < margin or not facts.has_own_content():
            return WEAK_VERDICT
    elif pinned_score is None or pinned_score <= 0:
        return WEAK_VERDICT
    return Ruling(verdict.action, "verdict")


def by_rule(rule: Rule, facts: Facts, margin: float) -> Ruling:
    member = facts.member
    if member.exemption:
        return Ruling("tag", f"exempt:{member.exemption}")
    must_match = rule.action in HOLDING_BACK and not member.opened_batch
    if must_match and ((member.score or 0) < margin or not facts.has_own_content()):
        return Ruling("tag", f"weak:{rule.name}")
    return (
        Ruling("tag", f"observed:{rule.name}") if rule.observe else Ruling(rule.action, f"rule:{rule.name}")
    )


def _for_batch(facts: Facts, settings: PolicySettings) -> Decision:
    """A person's verdict comes first. Rules decide where it only tags, as it does a weak match."""
    verdict = facts.verdict
    found = by_verdict(verdict, facts, settings.margin) if verdict else DEFAULT
    is_open = (found.action == "tag" or (verdict and verdict.rule)) and not found.reason.startswith("exempt:")
    if not is_open or not (rule := harshest_rule(settings.rules, facts)):
        return Decision(found, None)
    ruled = by_rule(rule, facts, settings.margin)
    is_new = not verdict or (verdict.rule and harshness(rule.action) > harshness(verdict.action))
    gives = rule.verdict_for and is_new and ruled.reason.startswith("rule:")
    return Decision(ruled if found == DEFAULT else _harsher(found, ruled), rule if gives else None)


def _harsher(first: Ruling, second: Ruling) -> Ruling:
    return second if harshness(second.action) > harshness(first.action) else first
