"""The geometry of a bar chart. Sizes are percentages, so that the chart fits any width."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Bar:
    series: int
    slot: int
    value: float
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Chart:
    top: float
    bars: list[Bar]


def _round_up(value: float) -> float:
    unit = 10 ** math.floor(math.log10(value))
    return float(next(step * unit for step in (1, 2, 3, 4, 6, 8, 10) if step * unit >= value))


def build_bar_chart(series: Sequence[Sequence[float]], *, stacked: bool, min_top: float) -> Chart:
    """Each series has one value for each slot. Unless stacked, a slot's bars stand side by side."""
    slots = list(zip(*series, strict=True))
    top = _round_up(max([min_top, *(sum(slot) if stacked else max(slot) for slot in slots)]))
    bars = []
    for slot, values in enumerate(slots):
        slot_width, floor = 100 / len(slots), 100.0
        width = slot_width * 0.76 / (1 if stacked else len(values))
        for index, value in enumerate(values):
            height, x = value / top * 100, slot_width * (slot + 0.12) + (0 if stacked else index * width)
            if value:
                bars.append(
                    Bar(index, slot, value, *(round(n, 2) for n in (x, floor - height, width, height)))
                )
            floor -= height if stacked else 0
    return Chart(top, bars)
