"""Cutting a run of mails into groups that can be held in memory and admitted together."""

from collections.abc import Iterable, Iterator

from mailflock.errors import InputError
from mailflock.pipeline.submission import Submission

Item = Submission | InputError

# All of a group are answered together, and its commit holds Redis for some milliseconds.
GROUP_MAILS = 32
_GROUP_BYTES = 4 * 1024 * 1024


def in_groups(items: Iterable[Item]) -> Iterator[list[Item]]:
    group: list[Item] = []
    size = 0
    for item in items:
        group.append(item)
        size += len(item.raw) if isinstance(item, Submission) else 0
        if len(group) == GROUP_MAILS or size > _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
