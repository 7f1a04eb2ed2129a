"""Orders for the agents, and the list of the agents, as both the API and the console need them."""

from collections.abc import Sequence

from mailflock.errors import InputError, NotFoundError
from mailflock.features.audit.trail import Author
from mailflock.features.incidents import unattended
from mailflock.features.incidents.agents import agents_of
from mailflock.features.incidents.held_mail import HELD
from mailflock.features.incidents.ordering import Order
from mailflock.features.incidents.work import WORK, due_for
from mailflock.server.service import Service
from mailflock.server.web.access import Caller
from mailflock.server.web.schemas.facts import moment
from mailflock.server.web.schemas.work import AgentFacts, WantedWork
from mailflock.store.stream import Stream


def give_order(
    service: Service, stream: Stream, batch_id: bytes, wanted: WantedWork, caller: Caller, author: Author
) -> Order:
    if wanted.all_users and caller.streams and stream.name not in service.settings.customer_streams:
        raise InputError("only a token for all streams can have every mailbox searched")
    order = Order(
        *(stream, wanted.task, author, service.detector.model, service.settings),
        is_forced=wanted.force,
        all_users=wanted.all_users,
        streams=service.streams,
        foreign=[each for each in service.streams if not caller.may_use(each.name)],
        command=wanted.command.agent() if wanted.command else None,
    )
    if wanted.order_id:
        order.id = bytes.fromhex(wanted.order_id)
    if batch_id:
        order.for_batch(batch_id)
    else:
        order.for_held(HELD.get_all(stream, list(map(bytes.fromhex, wanted.held_ids))))
    return order


def release_one(service: Service, stream: Stream, held_id: str, caller: Caller, author: Author) -> Order:
    """Orders the release of one mail, or raises an error that says why it cannot."""
    wanted = WantedWork(task="release", held_ids=[held_id], force=True)
    order = give_order(service, stream, b"", wanted, caller, author)
    for why in order.staying:
        raise InputError(f"the mail stays held, because {why}")
    if not order.mails:
        raise NotFoundError("this mail is no longer held")
    return order


def agents_in(streams: Sequence[Stream]) -> list[AgentFacts]:
    found: dict[str, AgentFacts] = {}
    for stream in streams:
        for agent in agents_of(stream):
            failing, other = unattended.failing_work(stream, agent), found.get(agent.host)
            found[agent.host] = AgentFacts(
                host=agent.host,
                programs=list(agent.programs),
                server=agent.server,
                heard_at=moment(agent.heard),
                missing=agent.is_missing(stream.now),
                open_work=WORK.list_count(stream, due_for(agent.host)) + (other.open_work if other else 0),
                failure=failing.detail if failing else other.failure if other else None,
            )
    return list(found.values())
