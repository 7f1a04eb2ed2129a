"""Places the trade-off curve's points, labels and ticks, in the SVG's own units."""

import math
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

from mailflock.engine.clustering.accuracy import Accuracy


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def meets(self, other: "Box") -> bool:
        return (
            self.left < other.right
            and other.left < self.right
            and self.top < other.bottom
            and other.top < self.bottom
        )


class Point(NamedTuple):
    x: float
    y: float
    text: str
    current: bool
    label: Box | None
    """It is None if there is no room for the label. The table still has every value."""


@dataclass(frozen=True, slots=True)
class Chart:
    plot: Box
    line: list[tuple[float, float]]
    points: list[Point]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


_PLOT = Box(62, 26, 580, 380)
_LABEL_AREA = Box(_PLOT.left, 0, 620, _PLOT.bottom)
_INSET = 14
_CHAR_WIDTH, _LINE_HEIGHT, _DOT = 7, 14, 5
# In per cent.
_X_TICKS = (0, 0.1, 0.25, 0.5, 1, 2, 5, 10, 20, 30, 50, 75, 100)
_Y_STEPS = (1, 2, 5, 10, 20)


def signed(value: float) -> str:
    return f"{value:g}".replace("-", "−") if value else "0"


def chart_of(curve: dict[float, Accuracy], current: float) -> Chart:
    most = next(t for t in _X_TICKS if t >= max(1, *(100 * each.personal_joined for each in curve.values())))
    span = max(4, *(100 - 100 * each.caught for each in curve.values()))
    step = next(step for step in _Y_STEPS if span <= 6 * step)
    least = 100 - step * math.ceil(span / step)

    def x(percent: float) -> float:
        # A square root spreads out the small shares, which are the ones worth choosing among.
        return round(_PLOT.left + _INSET + math.sqrt(percent / most) * (_PLOT.right - _PLOT.left - _INSET), 1)

    def y(percent: float) -> float:
        return round(_PLOT.top + (100 - percent) / (100 - least) * (_PLOT.bottom - _PLOT.top - _INSET), 1)

    places = {at: (x(100 * each.personal_joined), y(100 * each.caught)) for at, each in curve.items()}
    x_ticks: list[tuple[float, str]] = []
    for tick in _X_TICKS[: _X_TICKS.index(most) + 1]:
        if not x_ticks or x(tick) - x_ticks[-1][0] > 6 * _CHAR_WIDTH:
            x_ticks.append((x(tick), f"{tick:g}%"))
    y_ticks = [(y(tick), f"{tick}%") for tick in range(least, 101, step)]
    return Chart(_PLOT, list(places.values()), _labelled(places, current), x_ticks, y_ticks)


def _labelled(places: dict[float, tuple[float, float]], current: float) -> list[Point]:
    # Dots that would cover each other become one, or nobody could tell whose label is whose.
    sharing: dict[tuple[float, float], list[float]] = {}
    for strictness, place in places.items():
        dot = next((each for each in sharing if math.dist(each, place) < _DOT + 1), place)
        sharing.setdefault(dot, []).append(strictness)
    taken = [Box(x - _DOT, y - _DOT, x + _DOT, y + _DOT) for x, y in sharing]
    line = [box for start, end in pairwise(places.values()) for box in _along(start, end)]
    points = []
    # Where room is short, the values nearest to the present one get it.
    for (x, y), values in sorted(sharing.items(), key=lambda item: min(abs(v - current) for v in item[1])):
        unbroken = len(values) > 2 and values == [each for each in places if values[0] <= each <= values[-1]]
        text = f"{signed(values[0])} to {signed(values[-1])}" if unbroken else ", ".join(map(signed, values))
        free = [box for box in _spots(x, y, text) if not any(map(box.meets, taken))]
        label = min(free, key=lambda box: any(map(box.meets, line)), default=None)
        taken += [label] if label else []
        points.append(Point(x, y, text, current in values, label))
    return points[::-1]


def _along(start: tuple[float, float], end: tuple[float, float]) -> list[Box]:
    """Returns small boxes that cover a stretch of the line, so that labels can avoid it."""
    steps = math.ceil(math.dist(start, end) / _DOT)
    specks = ([a + (b - a) * at / steps for a, b in zip(start, end, strict=True)] for at in range(steps))
    return [Box(x - 1, y - 1, x + 1, y + 1) for x, y in specks]


def _spots(x: float, y: float, text: str) -> list[Box]:
    """Lists places for a label. Below right and above left come first, as the curve runs the other way."""
    width, gap = len(text) * _CHAR_WIDTH, _DOT + 2
    right, left, below, above = x + gap, x - gap - width, y + 3, y - 3 - _LINE_HEIGHT
    corners = [
        (right, below),
        (left, above),
        (right, above),
        (left, below),
        *product([x - width / 2], [above - gap, below + gap]),
        *product([right, left], [y - _LINE_HEIGHT / 2]),
    ]
    boxes = [Box(a, b, a + width, b + _LINE_HEIGHT) for a, b in corners]
    area = _LABEL_AREA
    return [
        box
        for box in boxes
        if area.left <= box.left and box.right <= area.right and box.bottom <= area.bottom
    ]
