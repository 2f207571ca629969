"""Helium's schedule: each vector of samples is loaded once, and multiplied across by each row's weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.fixed.types import INT16, INT32, IntType
from mcufit.window.plan import Plan
from mcufit.window.schedule.digits import Digits, Track, as_levels, gathered, split
from mcufit.window.schedule.ops import Add, Program
from mcufit.window.schedule.reader import Reader

_VECTOR_BITS = 128
_STRAIGHT_PRODUCTS = 96


class Use(Enum):
    """What a track does with a vector, and the instructions that takes."""

    TOTAL = 1
    DOT = 2  # with the table's next weights


class Step(NamedTuple):
    """One vector of samples, the first `overlap` of which an earlier one has counted."""

    uses: tuple[tuple[Track, Use, bool], ...]  # True where this starts the track
    overlap: int = 0


@dataclass(frozen=True)
class Vectors:
    """The `looped` steps are taken `rounds` times, and then the `straight` ones."""

    lane: IntType
    bias: int  # taken from each sample so that a lane can be read as signed
    preset: Sequence[Track]  # that need their start before the first step
    looped: Sequence[Step]
    rounds: int
    straight: Sequence[Step]
    table: Sequence[int]
    finish: Program

    @property
    def lanes(self) -> int:
        return _VECTOR_BITS // self.lane.bits

    @property
    def instructions(self) -> int:
        def count(steps: Sequence[Step]) -> int:
            return sum(1 + sum(use.value for _, use, _ in step.uses) for step in steps)

        finish = sum(5 if op.wide else 2 for op in self.finish.ops if isinstance(op, Add))
        return self.rounds * (count(self.looped) + 2) + count(self.straight) + finish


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
    preset = [track for track in tracks if rounds or track.start or not any(track.weights)]
    started = {track.name for track in preset}
    # Every round runs the same code, so a row is free of the table only if it is so throughout.
    throughout = [{min(t.weights[:covered], default=0), max(t.weights[:covered], default=0)} for t in tracks]

    def step(first: int, overlap: int = 0) -> Step:
        uses = []
        for track, others in zip(tracks, throughout, strict=True):
            weights = [0] * overlap + list(track.weights[first : first + lanes - overlap])
            values = {*weights, *others} if first < covered else set(weights)
            if values != {0}:
                uses.append((track, Use.TOTAL if values == {1} else Use.DOT, track.name not in started))
                started.add(track.name)
                table.extend(() if values == {1} else weights)
        return Step(tuple(uses), overlap)

    looped = list(map(step, range(0, covered, lanes)))[:a_round]
    straight = [step(first, max(0, first + lanes - plan.length)) for first in range(covered, plan.length, lanes)]
    code = Reader(plan, Isa.HELIUM)
    gathered(code, digits)
    return Vectors(lane, bias, preset, looped, rounds, straight, table, code.program(""))
