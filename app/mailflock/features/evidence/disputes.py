"""What reports of not spam do to a verdict: they free the mail that is like theirs, and raise an alert."""

from msgspec.structs import replace

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.comparing import is_like
from mailflock.engine.pin import Pin
from mailflock.features.alerts.alerts import Alert
from mailflock.features.alerts.outbox import add_alert
from mailflock.features.audit.trail import Author
from mailflock.features.verdicts.verdicts import end_if_unfounded
from mailflock.settings import Settings
from mailflock.store.transaction import Transaction

# Against a person's verdict. A rule has its own `max_ham_reports`.
_REPORTS_TO_DISPUTE = 2
_MOST_CLEARED = 16


def weigh_dispute(tx: Transaction, loaded: LoadedBatch, settings: Settings) -> None:
    """Acts on a batch that has just had a report of not spam."""
    verdict, pin, reports = loaded.verdict, loaded.pin or Pin(), loaded.batch.evidence.ham_reports
    if not verdict:
        return
    allowed = next((each.max_ham_reports for each in settings.rules if each.name == verdict.rule), None)
    least = _REPORTS_TO_DISPUTE if allowed is None else allowed + 1
    defended = tx.with_witnessed(loaded).witnessed_as("ham") if reports >= least else []
    if allowed is None:  # Users cannot free what is like most of the mails that a person has judged.
        judged = [each for group in pin.judged for each in group]
        defended = [each for each in defended if 2 * sum(is_like(one, each) for one in judged) <= len(judged)]
    if new := [each.frozen() for each in defended if not any(is_like(each, one) for one in pin.cleared)]:
        tx.put_batch(loaded := loaded.with_pin(replace(pin, cleared=(*pin.cleared, *new)[-_MOST_CLEARED:])))
        Author("mailflock").sign(tx, "cleared", loaded.batch.id, before=verdict, after=verdict)
    has_ended = end_if_unfounded(tx, loaded, settings.rules)
    if loaded.holds_back and (new or has_ended or reports == least):
        effect = "it has ended" if has_ended else "mail like theirs is now spared" if new else "it stands"
        detail = f"{verdict.action} after {loaded.batch.evidence.in_words(loaded.batch.size)}; {effect}"
        about = (loaded.batch.recipients, loaded.batch.first_time, loaded.subject, "")
        add_alert(
            tx, Alert(tx.now, loaded.batch.id, "", "", *about, "disputed", verdict.rule, detail), settings
        )
