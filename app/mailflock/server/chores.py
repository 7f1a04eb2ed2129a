"""What a worker does for the agents by itself, and how it runs long chores in short steps."""

import asyncio
from collections.abc import Iterable, Iterator
from functools import partial

from mailflock.features.incidents import unattended
from mailflock.features.incidents.agents import agents_of
from mailflock.server.service import Service

# After an outage of the service or its store, the agents have this long to be heard again.
_SECONDS_TO_RETURN = 10


async def order_recalls(service: Service) -> None:
    model, settings = service.detector.model, service.settings
    await in_turns(service, (unattended.order_recalls(each, model, settings) for each in service.streams))


async def watch_held_mail_and_agents(service: Service) -> None:
    """Ends the held mail that has had its time, and raises or ends the alerts on it and on the agents."""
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
        busy = [each for each in busy if await take_step(service, each)]


async def take_step(service: Service, chore: Iterator[object]) -> bool:
    """Takes one short step off the event loop, and says whether there was one."""
    return await service.run(partial(next, chore, chore), may_shed=False) is not chore
