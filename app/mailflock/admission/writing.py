"""What a mail that has been decided writes into its transaction."""

from msgspec.structs import replace

from mailflock.admission.arrival import Arrival
from mailflock.engine.decide import Decision
from mailflock.engine.member import HOLDING_BACK, Member, Ruling
from mailflock.engine.nearby import Nearby
from mailflock.features.alerts.raising import raise_alerts
from mailflock.features.audit.trail import Author
from mailflock.features.common_blocks.learning import learn_blocks
from mailflock.features.incidents.due_recalls import note_latecomer
from mailflock.features.incidents.held_mail import add_held, drop_held
from mailflock.features.senders.known import learn_recipients, learn_sender
from mailflock.settings import Settings
from mailflock.store.members import enter, replace_mail
from mailflock.store.queries import ALIASES, Alias, find_batch
from mailflock.store.stream import Stream
from mailflock.store.transaction import Transaction


def write_new(
    tx: Transaction,
    decision: Decision,
    nearby: Nearby,
    arrival: Arrival,
    settings: Settings,
    outbound: Stream | None,
) -> list[bytes]:
    """Writes a mail and all that follows from it, and returns the keys of the alerts that it raises."""
    member, envelope = decision.member, arrival.submission.envelope
    keeps_text = arrival.keeps_text
    enter(tx, decision, nearby.postings, arrival.sketch.opening if keeps_text else None)
    learn_blocks(tx, decision, nearby.postings, keep_text=keeps_text)
    if member.action == "hold" and member.queue_id:
        add_held(tx, member)
    if arrival.told:
        note_latecomer(tx, decision.after, member)
    if member.action not in HOLDING_BACK and not member.is_flagged and not member.is_trapped:
        if member.standing.sender:
            learn_sender(tx, member)
        if (member.user or tx.stream is outbound) and arrival.reading and not arrival.reading.is_automatic:
            learn_recipients(tx, envelope.recipients, member.time)
    is_repinned = decision.after.pin is not decision.before.pin
    if is_repinned and (verdict := decision.after.verdict):
        before = decision.before.pin and decision.before.pin.verdict
        author = Author(verdict.by, verdict.note) if decision.rule else Author("mailflock")
        author.sign(tx, "set" if decision.rule else "extended", member.batch_id, before=before, after=verdict)
    is_from_someone = envelope.user or envelope.client_address
    return raise_alerts(tx, decision, envelope, settings) if is_from_someone or is_repinned else []


def write_retry(tx: Transaction, arrival: Arrival, earlier: Member, member: Member) -> None:
    """Gives a stored mail the action of its latest try, and keeps the list of held mail in step."""
    # A try that was turned away and is recorded late must not displace the one that came after it.
    is_outdated = arrival.told and not member.was_accepted and earlier.arrival > arrival.member.arrival
    if member != earlier and (member.retry_key or arrival.told) and not is_outdated:
        replace_mail(tx, earlier, member)
        if member.action == "hold" and member.queue_id:
            add_held(tx, member)
        elif earlier.action == "hold" and arrival.told and earlier.queue_id == member.queue_id:
            drop_held(tx, earlier)


def as_told(tx: Transaction, decision: Decision, arrival: Arrival, told: Ruling) -> Decision:
    """Returns the decision with the action that the mail server was told, whose batch id then leads here."""
    named, member = arrival.member.batch_id, decision.member
    if named and named != member.batch_id and not find_batch(tx, named):
        ALIASES.put(tx, named, Alias(member.batch_id, tx.now))
    return decision._replace(member=replace(member, action=told.action, reason=told.reason))
