"""The service's side of the agents' work: the orders of the API and the console, and a worker's chores."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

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

# After an outage of the service or its store, the agents have this long to be heard again.
_SECONDS_TO_RETURN = 10


def give_order(
    service: Service, stream: Stream, batch_id: bytes, wanted: WantedWork, caller: Caller, author: Author
) -> Order:
    if wanted.all_users and caller.streams and stream.name not in service.settings.streams_by_domain.values():
        raise InputError("only a token for all streams can have every mailbox searched")
    order = Order(stream, wanted.task, author, service.detector.model, service.settings, wanted.force)
    order.all_users, order.command = wanted.all_users, wanted.command.agent() if wanted.command else None
    order.may_delete_shared, order.id = (
        caller.streams is None,
        bytes.fromhex(wanted.order_id or order.id.hex()),
    )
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


async def order_recalls(service: Service) -> None:
    model, settings = service.detector.model, service.settings
    await in_turns(service, (unattended.order_recalls(each, model, settings) for each in service.streams))


async def watch(service: Service) -> None:
    model, settings, streams = service.detector.model, service.settings, service.streams

    def is_any_overdue() -> bool:
        return any(
            unattended.is_overdue(agent, settings, each.now) for each in streams for agent in agents_of(each)
        )

    # No mail may be deleted for a clock that has just jumped.
    times = await service.run(lambda: {each: each.clock.check() for each in streams}, may_shed=False)
    await in_turns(service, (unattended.end_old_mail(each, model, settings, times[each]) for each in streams))
    if await service.run(is_any_overdue, may_shed=False):
        await asyncio.sleep(_SECONDS_TO_RETURN)
    for each in streams:
        await service.run(partial(unattended.raise_troubles, each, settings, each.now), may_shed=False)


async def in_turns(service: Service, chores: Iterable[Iterator[object]]) -> None:
    """Takes one short step of each chore in turn, so that one with much to do keeps no other waiting."""
    busy = list(chores)
    while busy:
        busy = [
            each for each in busy if await service.run(partial(next, each, each), may_shed=False) is not each
        ]
