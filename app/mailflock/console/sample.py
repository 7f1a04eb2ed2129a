"""Reads the mails of a batch or a window, or an even sample if they are too many."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from mailflock.console.timeline import Timeline, timeline_of
from mailflock.engine.batch import LoadedBatch
from mailflock.engine.member import Member
from mailflock.store import sort_keys
from mailflock.store.interface import Window
from mailflock.store.tables import entries_under

_MOST_READ = 2500
# A whole window of the default size. Of more, the latest.
_MOST_COVERED = 100_500
# Between steps, mail gets its turn at the store.
_ENTRIES_STEP, _MAILS_STEP = 5000, 500


@dataclass(frozen=True, slots=True)
class Sample:
    members: Sequence[Member]
    covered: int
    """They stand for this many mails."""

    @property
    def is_estimate(self) -> bool:
        return len(self.members) < self.covered

    @property
    def timeline(self) -> Timeline | None:
        return timeline_of([each.time for each in self.members], self._weight)

    def commonest(self, field: str, limit: int) -> list[tuple[str, int]]:
        """Returns the commonest values of a member's field, each with its number of mails."""
        counts = Counter(filter(None, (getattr(each, field) for each in self.members)))
        return [(value, round(count * self._weight)) for value, count in counts.most_common(limit)]

    @property
    def _weight(self) -> float:
        return self.covered / max(1, len(self.members))


def sample_of_batch(window: Window, loaded: LoadedBatch) -> Sample:
    if loaded.batch.size < sort_keys.MIN_LISTED_SIZE:
        return Sample(loaded.exemplars, len(loaded.exemplars))
    return sample_under(window, sort_keys.members_of(loaded.batch.id))


def sample_under(window: Window, prefix: bytes) -> Sample:
    page = entries_under(window, prefix, _ENTRIES_STEP, None, descending=True)
    entries = list(page.items)
    while page.cursor and len(entries) < _MOST_COVERED:
        page = entries_under(window, prefix, _ENTRIES_STEP, page.cursor, descending=True)
        entries += page.items
    count = min(len(entries), _MOST_READ)
    ids = sort_keys.ids_of([entries[at * len(entries) // count] for at in range(count)])
    members = [
        each for at in range(0, count, _MAILS_STEP) for each in window.mails(ids[at : at + _MAILS_STEP])
    ]
    return Sample(members, len(entries) if count < len(entries) else len(members))
