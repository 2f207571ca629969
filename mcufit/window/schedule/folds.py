"""Symmetries of a matrix's columns: samples that can be added or subtracted before any multiply."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

Rows = Sequence[Sequence[int]]
MAX_LEGS = 8


class Leg(NamedTuple):
    """Sample origin + direction · i has, in each row, that row's sign times the weight of sample i."""

    origin: int
    direction: int
    signs: tuple[int, ...]


class Segment(NamedTuple):
    """Indices i, and the legs that fold onto each of them."""

    indices: range
    legs: tuple[Leg, ...]


def foldings(rows: Rows) -> Iterator[tuple[Segment, ...]]:
    """Ways to cover the window, each folded once more than the one before."""
    length = len(rows[0])
    legs: tuple[Leg, ...] = (Leg(0, 1, (1,) * len(rows)),)
    yield (Segment(range(length), legs),)
    while repeat := _repeat(rows, length, MAX_LEGS // len(legs)):
        length, copies = repeat
        legs = tuple(_then(leg, copy) for leg in legs for copy in copies)
        yield (Segment(range(length), legs),)
    # A polynomial mirrors about the middle of the window; a sine about a sample, which leaves the first out.
    for first in (0, 1):
        origin, stop = length - 1 + first, (length + first) // 2
        signs = _signs(rows, range(first, stop), origin, -1)
        if signs and stop > first and 2 * len(legs) <= MAX_LEGS:
            folded = tuple(new for leg in legs for new in (leg, _then(leg, Leg(origin, -1, signs))))
            segments = (range(first), legs), (range(first, stop), folded), (range(stop, origin + 1 - stop), legs)
            yield tuple(Segment(*segment) for segment in segments if segment[0])
            return


def _then(outer: Leg, inner: Leg) -> Leg:
    signs = tuple(a * b for a, b in zip(outer.signs, inner.signs, strict=True))
    return Leg(outer.origin + inner.origin, inner.direction, signs)


def _repeat(rows: Rows, length: int, most: int) -> tuple[int, list[Leg]] | None:
    """A shorter length that repeats, up to sign, to give this one."""
    for count in (2, 3, 5, 7):
        if count <= most and length % count == 0:
            part = length // count
            signs = [_signs(rows, range(part), origin, 1) for origin in range(0, length, part)]
            if all(signs):
                return part, [Leg(k * part, 1, each) for k, each in enumerate(signs)]
    return None


def _signs(rows: Rows, indices: range, origin: int, direction: int) -> tuple[int, ...]:
    signs = []
    for row in rows:
        matches = (s for s in (1, -1) if all(row[origin + direction * i] == s * row[i] for i in indices))
        if not (sign := next(matches, 0)):
            return ()
        signs.append(sign)
    return tuple(signs)
