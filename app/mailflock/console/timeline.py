"""Lays out mails over time as the bars and axes of a chart."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from mailflock.console.wording import moment

_HOUR, _DAY = 3600, 86400
_STEPS = (
    *(minutes * 60 for minutes in (1, 2, 5, 10, 15, 30)),
    *(hours * _HOUR for hours in (1, 2, 3, 6, 12)),
    *(days * _DAY for days in (1, 2, 7, 14, 28, 91, 364, 728, 1820, 3640, 7280, 36400, 72800)),
)
_FEWEST_BARS, _MOST_BARS, _MOST_TICKS = 30, 90, 7
# A few forged dates must not squeeze all other mail into one bar.
_STRAY_SHARE, _STRAY_STRETCH = 0.01, 10


@dataclass(frozen=True, slots=True)
class Timeline:
    start: int
    step: int
    counts: Sequence[int]
    left_out: int = 0
    """This many mails have no date, or one far from all others."""

    @property
    def top(self) -> int:
        """Returns a round number that no bar passes, and whose half is whole."""
        most = max(2, *self.counts)
        unit: int = 10 ** (len(str(most)) - 1)
        heights = (round(unit * each) for each in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10))
        return next(each for each in heights if each >= most and each % 2 == 0)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Returns each tick's place along the axis in percent, and its label."""
        span = self.step * len(self.counts)
        every = next(each for each in _STEPS if each % self.step == 0 and span / each <= _MOST_TICKS)
        times = range(math.ceil(self.start / every) * every, self.start + span, every)
        places = ((100 * (at - self.start) / span, at) for at in times)
        return [(round(place, 2), _label(at, every)) for place, at in places if 3 < place < 97]


def bounds_for(first: float, last: float) -> range:
    """Returns the round times at which bars start, and at which the last one ends."""
    step = next(each for each in _STEPS if (last - first) / each < _MOST_BARS - 1)
    end = (int(last // step) + 1) * step
    return range(min(int(first // step) * step, end - _FEWEST_BARS * step), end + 1, step)


def timeline_of(times: Sequence[float], weight: float = 1) -> Timeline | None:
    """Returns the chart of these times, if any. Each stands for `weight` mails, and 0 for no date."""
    dated = sorted(filter(None, times))
    if not dated:
        return None
    strays = int(len(dated) * _STRAY_SHARE)
    reach = _STRAY_STRETCH * max(_DAY, dated[-1 - strays] - dated[strays])
    kept = [each for each in dated if dated[strays] - reach <= each <= dated[-1 - strays] + reach]
    bounds = bounds_for(kept[0], kept[-1])
    counts = Counter(int((each - bounds.start) // bounds.step) for each in kept)
    bars = [round(counts[at] * weight) for at in range(len(bounds) - 1)]
    return Timeline(bounds.start, bounds.step, bars, round((len(times) - len(kept)) * weight))


def _label(at: int, every: int) -> str:
    if at % _DAY:
        return moment(at, "%H:%M")
    return moment(at, "%b %Y" if every > 28 * _DAY else "%d %b").lstrip("0")
