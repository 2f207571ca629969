"""Helium's schedule: each vector of samples is loaded once, and multiplied across by each row's weights."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcufit.cores import Isa
from mcufit.fixed.types import INT16, INT32, IntType
from mcufit.window.plan import Plan
from mcufit.window.schedule.digits import Digits, Track, as_levels, gathered, split
from mcufit.window.schedule.ops import Program
from mcufit.window.schedule.reader import Reader

_VECTOR_BITS = 128
_STRAIGHT_PRODUCTS = 96


@dataclass(frozen=True)
class Step:
    """One vector of samples. For each track: its weights' place in the table, True for ones, False for zeros."""

    first: int
    weights: tuple[int | bool, ...]


@dataclass(frozen=True)
class Vectors:
    """`looped` steps are taken `rounds` times, and then the `straight` ones, whose places count from there."""

    lane: IntType
    bias: int  # taken from each sample so that a lane can be read as signed
    tracks: Sequence[Track]
    looped: Sequence[Step]
    rounds: int
    straight: Sequence[Step]
    table: Sequence[int]
    finish: Program

    @property
    def lanes(self) -> int:
        return _VECTOR_BITS // self.lane.bits

    @property
    def entries_a_round(self) -> int:
        return self.lanes * sum(type(place) is int for step in self.looped for place in step.weights)

    @property
    def instructions(self) -> int:
        def count(steps: Sequence[Step]) -> int:
            return sum(1 + sum(2 if type(place) is int else place for place in step.weights) for step in steps)

        return self.rounds * (count(self.looped) + 3) + count(self.straight) + 2 * len(self.finish.ops)


def vector_schedule(plan: Plan, optimize: str) -> Vectors | None:
    """The one with the fewest instructions; None if the window does not fill a vector, or has a stride."""
    options = [
        _vectors(plan, lane, digits, optimize)
        for lane in (INT16, INT32)
        if plan.stride == 1 and plan.signal.c_type.bits <= lane.bits and plan.length * lane.bits >= _VECTOR_BITS
        for digits in (split(plan, lane.bits), as_levels(plan, lane))
        if digits
    ]
    return min(options, key=lambda vectors: vectors.instructions, default=None)


def _vectors(plan: Plan, lane: IntType, digits: Digits, optimize: str) -> Vectors:
    lanes = _VECTOR_BITS // lane.bits
    bias = 0 if lane.holds(*plan.signal.range) else -lane.low
    tracks = [track._replace(start=track.start + bias * sum(track.weights)) for track in digits.tracks]
    whole = plan.length // lanes
    a_round = 1 if optimize == "size" else max(1, 16 // len(tracks))
    rounds = whole // a_round if optimize == "size" or whole * len(tracks) > _STRAIGHT_PRODUCTS else 0
    rounds *= rounds > 1
    covered = rounds * a_round * lanes
    table: list[int] = []

    def step(first: int, origin: int, table_origin: int, alike: Sequence[set[int]], done: int = 0) -> Step:
        """The first `done` lanes hold samples that an earlier vector has counted."""
        places: list[int | bool] = []
        for track, others in zip(tracks, alike, strict=True):
            weights = [0] * done + list(track.weights[first + done : first + lanes])
            values = {*weights, *others}
            places.append(values == {1} if values in ({0}, {1}) else len(table) - table_origin)
            table.extend(weights if type(places[-1]) is int else ())
        return Step(first - origin, tuple(places))

    # Every round runs the same code, so a row is free of its table only if it is so throughout.
    alike = [{min(t.weights[:covered], default=0), max(t.weights[:covered], default=0)} for t in tracks]
    alone: list[set[int]] = [set() for _ in tracks]
    looped = [step(first, 0, 0, alike) for first in range(0, covered, lanes)][: a_round * bool(rounds)]
    origin = len(table)
    straight = [step(first, covered, origin, alone) for first in range(covered, whole * lanes, lanes)]
    if plan.length % lanes:  # the last vector overlaps the one before, so that no load passes the buffer's end
        straight.append(step(plan.length - lanes, covered, origin, alone, -plan.length % lanes))
    code = Reader(plan, Isa.HELIUM)
    gathered(code, digits)
    return Vectors(lane, bias, tracks, looped, rounds, straight, table, code.program(""))
