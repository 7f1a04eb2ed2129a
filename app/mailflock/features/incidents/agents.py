"""The agents that work for a stream, one on each mail host. Each makes itself known by asking for work."""

import msgspec
from msgspec.structs import replace

from mailflock.settings.agent import Program
from mailflock.store.stream import Stream
from mailflock.store.tables import Source, Table

# An agent asks every two seconds. To spare the store, that is written down only this often.
_NOTED_SECONDS = 10
_MISSING_SECONDS = 60
# Mail may have passed unseen a little before an agent last got an answer.
_SLACK_SECONDS = 60
_LONGEST_OUTAGE = 7 * 86400


class Agent(msgspec.Struct, frozen=True):
    host: str
    programs: tuple[Program, ...]
    server: str = ""
    """Postfix's `myhostname`, by which held mail names its queue. Several hosts may have the same."""
    heard: float = 0
    outage: float | None = None
    """From when the service may have been down, until the agent has looked for the mail that passed."""
    is_home: bool = True
    """This is the first of its streams, and the only one to raise an alert if it goes missing."""

    def is_missing(self, now: float) -> bool:
        return now - self.heard > _MISSING_SECONDS


AGENTS = Table("agent", Agent, is_exported=False)
"""By host. A record stays until an operator says that the host is gone."""


def agents_of(source: Source, program: Program | None = None) -> list[Agent]:
    return [each for _, each in AGENTS.scan(source) if program in (None, *each.programs)]


def note_contact(stream: Stream, agent: Agent, up_since: float, caught_up: float | None) -> Agent:
    """Notes that an agent has asked for work, and returns its record.

    It is known to have reached the service at all times from `up_since` on. `caught_up` is the `outage` that
    it has dealt with.
    """
    now, before = stream.now, AGENTS.get(stream, agent.host.encode())
    outage = before.outage if before and before.outage != caught_up else None
    if before and before.heard < up_since:
        # Each outage has another time, so that the end of one search does not pass for the end of the next.
        outage = max(outage - 1 if outage else before.heard - _SLACK_SECONDS, now - _LONGEST_OUTAGE)
    agent = replace(agent, heard=now, outage=outage)
    if not before or replace(before, heard=now) != agent or not 0 <= now - before.heard < _NOTED_SECONDS:
        stream.transact(lambda tx: AGENTS.put(tx, agent.host.encode(), agent))
    return agent
