"""Which rule applies to a batch."""

from collections.abc import Sequence

from mailflock.engine.batch import Batch, LoadedBatch
from mailflock.engine.distinct import seen_since
from mailflock.engine.member import HARSHNESS
from mailflock.settings.policy import Rule


def harshest_rule(rules: Sequence[Rule], loaded: LoadedBatch, stream: str) -> Rule | None:
    """Returns the rule that decides for a batch. One that only observes does so only if no other applies."""
    applying = [rule for rule in rules if _applies(rule, loaded, stream) and not _gives_way(rule, loaded)]
    return max(
        applying,
        key=lambda each: (not each.observe, HARSHNESS[each.action], bool(each.verdict_for)),
        default=None,
    )


def has_totals_for(rule: Rule, batch: Batch) -> bool:
    """Says whether a batch has the minimums that it keeps once it has them. A lone mail has none."""
    evidence = batch.evidence
    return (
        evidence.flagged >= (rule.min_flagged or 0)
        and len(batch.flagged_mailboxes) >= (rule.min_flagged_mailboxes or 0)
        and evidence.traps >= (rule.min_traps or 0)
        and evidence.spam_reports >= (rule.min_spam_reports or 0)
        and batch.size >= max(rule.min_size or 0, 2)
        and batch.recipients >= (rule.min_recipients or 0)
    )


def is_still_founded(rule: Rule, batch: Batch) -> bool:
    """Says whether the rule's verdict may stand. Shares do not count, as they fall while mail is held."""
    # Reports of not spam free the mail that is like theirs. If that is not known, they free all.
    is_known = any(each.kind == "ham" for each in batch.witnesses.values())
    return has_totals_for(rule, batch) and (is_known or not rule.is_disputed_by(batch.evidence.ham_reports))


def _applies(rule: Rule, loaded: LoadedBatch, stream: str) -> bool:
    batch, evidence, since = loaded.batch, loaded.batch.evidence, loaded.now - rule.within
    size = max(batch.size - evidence.familiar, 1)
    return (
        is_still_founded(rule, batch)
        and (rule.streams is None or stream in rule.streams)
        and evidence.flagged / size >= (rule.min_flagged_share or 0)
        and evidence.spam_reports / size >= (rule.min_reported_share or 0)
        and (rule.max_trap_share is None or evidence.traps / size <= rule.max_trap_share)
        and batch.gained_since(since) >= (rule.min_mails or 0)
        and seen_since(batch.recent_senders, since) >= (rule.min_senders or 0)
        and seen_since(batch.recent_clients, since) >= (rule.min_client_addresses or 0)
    )


def _gives_way(rule: Rule, loaded: LoadedBatch) -> bool:
    """A person who judged the batch has weighed its evidence, so no such rule goes further than they did."""
    verdict = loaded.verdict
    is_milder = verdict and not verdict.rule and HARSHNESS[verdict.action] < HARSHNESS[rule.action]
    return bool((rule.asks_for_evidence or rule.verdict_for) and (is_milder or loaded.batch.is_overruled))
