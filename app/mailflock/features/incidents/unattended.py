"""What happens with nobody watching: automatic recalls, the end of held mail, and the alerts on both."""

from collections.abc import Generator, Iterator
from functools import partial

from msgspec.structs import replace

from mailflock.display import counted
from mailflock.engine.decide import Policy, decide
from mailflock.engine.ids import ID_BYTES
from mailflock.engine.model import Model
from mailflock.engine.nearby import Nearby
from mailflock.features.alerts.raising import raise_alerts
from mailflock.features.alerts.troubles import note_trouble
from mailflock.features.audit.trail import Author
from mailflock.features.corrections.merging import finish_merges
from mailflock.features.incidents.agents import AGENTS, Agent, agents_of
from mailflock.features.incidents.due_recalls import SETTLING_SECONDS
from mailflock.features.incidents.held_mail import BY_AGE, HELD, mail_in
from mailflock.features.incidents.ordering import Order
from mailflock.features.incidents.work import WORK, Work, drop_work_of, due_for, work_on
from mailflock.features.verdicts.verdicts import repin
from mailflock.reading.envelope import Envelope
from mailflock.settings import Settings
from mailflock.store.queries import find_batch, list_members
from mailflock.store.sort_keys import time_key
from mailflock.store.stream import Stream
from mailflock.store.tables import RECALLS_DUE, Due, Page
from mailflock.store.transaction import Transaction

_STEP = 100
# The agents have this long to end old mail before an alert says that it is still there.
_GRACE_SECONDS = 3600
_DAY = 86400


def order_recalls(stream: Stream, model: Model, settings: Settings) -> Iterator[object]:
    """Orders the recalls that verdicts and rules ask for. It yields after each short step."""
    while (yield from _order_some(stream, model, settings)):
        pass


def _order_some(stream: Stream, model: Model, settings: Settings) -> Generator[None, None, bool]:
    """Takes one step for each batch that is due, and says whether any has more."""
    has_more = False

    def advance(key: bytes, due: Due, cursor: bytes | None, tx: Transaction) -> None:
        if RECALLS_DUE.get(tx, key) == due:
            RECALLS_DUE.put(tx, key, replace(due, cursor=cursor) if cursor else None)

    for key, due in RECALLS_DUE.scan(stream):
        if abs(stream.now - due.time) < SETTLING_SECONDS:
            continue
        finish_merges(stream)
        loaded, late_id = find_batch(stream, key[:ID_BYTES]), key[ID_BYTES:]
        if not (loaded and (verdict := loaded.verdict) and verdict.recall):
            stream.transact(partial(_review, key, model, settings))
            stream.transact(partial(advance, key, due, None))
        elif settings.keep_text and agents_of(stream, "dovecot"):
            page = (
                Page(stream.mails([late_id]), None)
                if late_id
                else list_members(stream, loaded, _STEP, due.cursor)
            )
            Order(stream, "recall", Author(verdict.by), model, settings).recall(
                loaded, page.items, verdict.time
            )
            stream.transact(partial(advance, key, due, page.cursor))
            has_more |= bool(page.cursor)
        yield None
    return has_more


def _review(key: bytes, model: Model, settings: Settings, tx: Transaction) -> None:
    """Gives the verdict of a rule that recalls, which must not wait for a next mail that may never come."""
    if not (loaded := find_batch(tx, key[:ID_BYTES])) or loaded.verdict:
        return
    loaded, rules = tx.with_witnessed(loaded), [each for each in settings.rules if each.recall]
    policy = Policy(settings.margin, rules, tx.stream.has_room_for_verdicts, is_review=True)
    for mail in loaded.witnessed_as("spam"):
        decision = decide(mail, Nearby(tx.name, tx.now, home=loaded, earlier_try=mail), model, policy)
        if decision.rule and (verdict := decision.after.verdict):
            repin(tx, loaded, decision.after.pin, "set", Author(verdict.by, verdict.note))
            just_now = replace(decision.member, arrival=int(tx.now * 1e6))
            raise_alerts(tx, decision._replace(member=just_now), Envelope(), settings)
            return


def end_old_mail(stream: Stream, model: Model, settings: Settings, now: float) -> Iterator[object]:
    """Orders what the site has chosen for mail that is past `hold_time`. It yields after each short step."""
    if settings.after_hold_time == "alert" or not agents_of(stream, "postfix"):
        return
    author = Author("mailflock", "it was held for longer than hold_time")
    order = Order(stream, settings.after_hold_time, author, model, settings, is_forced=True)

    def is_in_hand(key: bytes) -> bool:
        found = work_on(stream, [key[:ID_BYTES]], mail_in(key)).values()
        return any(each.held and ((each.due and each.has_agent) or now - each.time < _DAY) for each in found)

    for page in HELD.list_pages(stream, BY_AGE):
        if not (old := {key: held for key, held in page if held.time < now - settings.hold_time}):
            return
        order.for_held({key: held for key, held in old.items() if not is_in_hand(key)})
        yield None


def raise_troubles(stream: Stream, settings: Settings, now: float) -> None:
    """Raises an alert for each thing that needs a person, and ends those that no longer do."""
    note_trouble(stream, settings, "held", "old", _old_mail_in_words(stream, settings, now))
    for agent in agents_of(stream):
        trouble, failing = None, failing_work(stream, agent)
        if is_overdue(agent, settings, now):
            trouble = f"The agent on {agent.host} is missing or stuck: it has stopped asking for work."
        elif failing and now - failing.time > settings.agent_patience:
            trouble = (
                f"The agent on {agent.host} keeps failing to {failing.task} mail: see `mailflock agents`."
            )
        note_trouble(stream, settings, "agent", agent.host, trouble)
    is_waiting = any(
        now - due.time > settings.agent_patience for _, due in RECALLS_DUE.page(stream, b"", 1).items
    )
    why = "no agent runs on Dovecot's host" if settings.keep_text else "`keep_text` is off"
    is_unable = is_waiting and not (settings.keep_text and agents_of(stream, "dovecot"))
    note_trouble(
        stream, settings, "agent", " ", f"A verdict asks for a recall, but {why}." if is_unable else None
    )


def is_overdue(agent: Agent, settings: Settings, now: float) -> bool:
    return agent.is_home and now - agent.heard > settings.agent_patience


def failing_work(stream: Stream, agent: Agent) -> Work | None:
    """Returns the oldest of the next tasks of an agent that have failed before."""
    due = WORK.list_page(stream, due_for(agent.host), _STEP).items
    return min((work for _, work in due if work.state == "failed"), key=lambda each: each.time, default=None)


def forget_agent(stream: Stream, host: str, settings: Settings) -> bool:
    """Drops a host's agent with its work and its alert, and says whether it was known."""
    if was_known := bool(AGENTS.get(stream, host.encode())):
        drop_work_of(stream, host)
        stream.transact(lambda tx: AGENTS.put(tx, host.encode(), None))
        note_trouble(stream, settings, "agent", host, None)
    return was_known


def _old_mail_in_words(stream: Stream, settings: Settings, now: float) -> str | None:
    has_chosen = settings.after_hold_time != "alert"
    before = now - settings.hold_time - _GRACE_SECONDS * has_chosen
    if not (count := HELD.list_count(stream, BY_AGE, time_key(before))):
        return None
    advice = (
        f"no agent has been able to {settings.after_hold_time} it"
        if has_chosen
        else "Postfix never expires it; release or delete it, or set after_hold_time"
    )
    return f"Held mail is growing old: {counted(count, 'mail is', 'mails are')} past hold_time, and {advice}."
