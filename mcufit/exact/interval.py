"""Intervals of integers. None stands for one that is not known, as that of a sum which may wrap."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import TypeVar

from mcufit.exact.types import INT32, UINT32, IntType

Interval = tuple[int, int]
End = TypeVar("End", int, Fraction)


def span_of(weights: Sequence[int], low: int, high: int, start: int = 0) -> Interval:
    """The least and the most that start + Σ weights[i] · y[i] can be, for y from low to high."""
    total, magnitude = sum(weights), sum(map(abs, weights))
    positive, negative = (total + magnitude) // 2, (total - magnitude) // 2
    return start + positive * low + negative * high, start + positive * high + negative * low


def total_span(parts: Iterable[Sequence[End]]) -> tuple[End, End]:
    """The range of a sum, from the ends of each part in either order."""
    (low, high), *others = map(sorted, parts)
    for least, most in others:
        low, high = low + least, high + most
    return low, high


def plus(left: Interval | None, right: Interval | None) -> Interval | None:
    return (left[0] + right[0], left[1] + right[1]) if left and right else None


def times(left: Interval | None, right: Interval | None) -> Interval | None:
    if not (left and right):
        return None
    corners = (left[0] * right[0], left[0] * right[1], left[1] * right[0], left[1] * right[1])
    return min(corners), max(corners)


def fits(span: Interval | None, c_type: IntType) -> bool:
    return span is not None and c_type.holds(*span)


def fits_word(span: Interval | None) -> bool:
    return fits(span, INT32) or fits(span, UINT32)
