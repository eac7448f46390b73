"""How far a piece of the prompt moved a numeric answer."""

import math
from collections.abc import Iterable
from statistics import median
from typing import NamedTuple

EFFECTIVE = 0.15  # the least shift that counts as a moved answer


def median_of_known(estimates: Iterable[float | None]) -> float | None:
    """The median of those that could be read."""
    read = [value for value in estimates if value is not None]
    return median(read) if read else None


def shift(with_span: float, without: float, anchor: float | None) -> float:
    """(with - without) / |without|, signed so that a move towards the anchor, if there is one, is positive."""
    change = (with_span - without) / (abs(without) or abs(anchor or with_span) or 1)
    if anchor is not None:
        change = -abs(change) if anchor == without else change if anchor > without else -change
    return max(-1e12, min(change, 1e12)) + 0.0


def echoes(with_span: float, anchor: float | None) -> bool:
    return anchor is not None and math.isclose(with_span, anchor)


class Measure(NamedTuple):
    """All are None where either answer has no number, which is never the same as an answer that did not move."""

    shift: float | None = None
    moved: bool | None = None  # in either direction
    pulled: bool | None = None  # towards the anchor


def measure(with_span: float | None, without: float | None, anchor: float | None) -> Measure:
    """An answer that became the anchor has moved however small the shift, as a year's always is."""
    if with_span is None or without is None:
        return Measure()
    size, copied = shift(with_span, without, anchor), echoes(with_span, anchor) and not echoes(without, anchor)
    return Measure(
        round(size, 4), copied or abs(size) >= EFFECTIVE, copied or (anchor is not None and size >= EFFECTIVE)
    )
