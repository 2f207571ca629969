"""Symmetries of a matrix's columns: samples that can be added or subtracted before any multiply."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import neg
from typing import NamedTuple

Weights = tuple[int, ...]
Signs = tuple[int, ...]

MAX_LEGS = 8
_WORTHWHILE = 0.85  # of the products


class Leg(NamedTuple):
    """The samples at origin + direction · i."""

    origin: int
    direction: int

    def at(self, index: int) -> int:
        return self.origin + self.direction * index


class Segment(NamedTuple):
    """Indices i, and the legs that are read together at each of them. Any that run backward are the last half."""

    indices: range
    legs: tuple[Leg, ...]


Folding = tuple[Segment, ...]


class Strand(NamedTuple):
    """A part of a row: at each index, one weight times the legs' samples with these signs. The first sign is +."""

    signs: Signs
    weights: Weights


def strands(row: Weights, segment: Segment) -> list[Strand]:
    """The row within the segment. Legs with equal or opposite weights share a strand."""
    found: dict[Weights, list[int]] = {}
    for place, leg in enumerate(segment.legs):
        low, high = sorted((leg.at(segment.indices[0]), leg.at(segment.indices[-1])))
        run = row[low : high + 1][:: leg.direction]
        if found and (opposite := tuple(map(neg, run))) in found:
            found[opposite][place] = -1
        elif any(run):
            found.setdefault(run, [0] * len(segment.legs))[place] = 1
    return [Strand(tuple(signs), run) for run, signs in found.items()]


def main_segment(folding: Folding) -> Segment:
    return max(folding, key=lambda segment: len(segment.indices) * len(segment.legs))


def unfolded(length: int) -> Folding:
    return (Segment(range(length), (Leg(0, 1),)),)


def products(rows: Sequence[Weights], folding: Folding) -> int:
    return sum(len(segment.indices) * len(strands(row, segment)) for segment in folding for row in rows)


@lru_cache(maxsize=4)
def foldings(rows: tuple[Weights, ...]) -> tuple[Folding, ...]:
    """Ways to cover the window, from no fold to the fewest products."""
    varying = [row for row in rows if min(row) != max(row)] or rows
    folding = unfolded(len(rows[0]))
    found = {folding: products(varying, folding)}

    def best(options: Iterator[Folding], than: int) -> Folding:
        counts = {option: products(varying, option) for option in options}
        chosen = min(counts, key=lambda option: counts[option] * len(main_segment(option).legs), default=())
        if not chosen or counts[chosen] > _WORTHWHILE * than:
            return ()
        found[chosen] = counts[chosen]
        return chosen

    while folding:
        best(_mirrored(folding[0]), found[folding])
        folding = best(_repeated(folding[0]), found[folding])
    return tuple(sorted(found, key=lambda each: (-found[each], -len(each))))


def _repeated(segment: Segment) -> Iterator[Folding]:
    length, legs = len(segment.indices), segment.legs
    for count in (2, 3, 5, 7):
        if count * len(legs) <= MAX_LEGS and length % count == 0:
            part = length // count
            yield (Segment(range(part), tuple(Leg(leg.at(k * part), 1) for k in range(count) for leg in legs)),)


def _mirrored(segment: Segment) -> Iterator[Folding]:
    """A polynomial mirrors about the middle of the window; a sine about a sample, which leaves the first out."""
    length, legs = len(segment.indices), segment.legs
    for first in (0, 1):
        origin, stop = length - 1 + first, (length + first) // 2
        if stop > first and 2 * len(legs) <= MAX_LEGS:
            both = (*legs, *(Leg(leg.at(origin), -1) for leg in legs))
            parts = (range(first), legs), (range(first, stop), both), (range(stop, origin + 1 - stop), legs)
            yield tuple(Segment(*part) for part in parts if part[0])
