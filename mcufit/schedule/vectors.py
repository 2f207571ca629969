"""Helium's schedule: each vector of samples is multiplied across by each row's weights.

Where every row is even or odd, a vector from the far end is gathered backward, and added or subtracted first.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from mcufit.cores import VECTOR_BITS, Isa
from mcufit.exact.types import INT16, INT32, IntType
from mcufit.fits.window.plan import WindowPlan
from mcufit.fits.window.symmetry import Folding, foldings, main_segment, strands
from mcufit.ir.ops import Add, Program
from mcufit.schedule.dots.digits import Accumulator, Digits, as_levels, gathered, split
from mcufit.schedule.dots.passes import Group, passes, registers
from mcufit.schedule.reader import Reader

_STRAIGHT_PRODUCTS = 96
_LONG = 1024  # samples, from which wide lanes are not tried where narrow ones serve
_REGISTERS = 9  # for sums
_GATHER = 4  # two instructions, but it takes a beat for each lane: fold only where that clearly pays


class Use(Enum):
    """What an accumulator does with a vector, and the instructions that takes."""

    TOTAL = 1
    DOT = 2  # with the table's next weights


class VectorProduct(NamedTuple):
    accumulator: Accumulator
    use: Use
    vector: str  # y; or even or odd, which are y plus or minus its mirror image
    starts: bool  # the accumulator


class VectorStep(NamedTuple):
    """One vector of samples, the first `overlap` of which an earlier one has read."""

    products: tuple[VectorProduct, ...]
    overlap: int = 0
    mirrored: bool = False

    @property
    def folds(self) -> list[str]:
        return sorted({product.vector for product in self.products} - {"y"})

    @property
    def instructions(self) -> int:
        return 1 + _GATHER * self.mirrored + len(self.folds) + sum(product.use.value for product in self.products)


class VectorPass(NamedTuple):
    """One pass over the window: some steps, `rounds` times the `looped` ones, and some more."""

    accumulators: Group
    preset: Sequence[Accumulator]  # that need their start before the first step
    before: Sequence[VectorStep]
    looped: Sequence[VectorStep]
    rounds: int
    after: Sequence[VectorStep]

    @property
    def instructions(self) -> int:
        spills = 2 * max(0, registers(self.accumulators) - _REGISTERS - 1)

        def count(steps: Sequence[VectorStep]) -> int:
            return sum(step.instructions + spills for step in steps)

        return count(self.before) + self.rounds * (count(self.looped) + 2) + count(self.after) + 2


@dataclass(frozen=True)
class Vectors:
    lane: IntType
    bias: int  # taken from each sample so that a lane can be read as signed
    mirrored: bool
    sweeps: Sequence[VectorPass]
    table: Sequence[int]
    finish: Program

    @property
    def lanes(self) -> int:
        return VECTOR_BITS // self.lane.bits

    @property
    def vectors(self) -> list[str]:
        """The variables that the steps need."""
        folds = {fold for sweep in self.sweeps for step in (*sweep.looped, *sweep.after) for fold in step.folds}
        return ["y", *["image"] * self.mirrored, *sorted(folds)]

    @property
    def instructions(self) -> int:
        finish = sum(5 if op.wide else 2 for op in self.finish.ops if isinstance(op, Add))
        return sum(sweep.instructions for sweep in self.sweeps) + finish


def vector_schedule(plan: WindowPlan, optimize: str) -> Vectors | None:
    """The one with the fewest instructions; None if the window does not fill a vector, or has a stride."""
    is_narrow = plan.signal.c_type.bits <= 16 and plan.length >= _LONG
    is_narrow &= all(INT16.holds(min(total.weights), max(total.weights)) for total in plan.sums)
    options = [
        _vectors(plan, lane, digits, folding, optimize)
        for lane in ((INT16,) if is_narrow else (INT16, INT32))
        if plan.stride == 1 and plan.signal.c_type.bits <= lane.bits and plan.length * lane.bits >= VECTOR_BITS
        for digits in (split(plan, lane.bits), as_levels(plan, lane))
        if digits
        for folding in _foldings(plan, lane, digits.accumulators, optimize)
    ]
    return min(options, key=lambda vectors: vectors.instructions, default=None)


def _foldings(
    plan: WindowPlan, lane: IntType, accumulators: Sequence[Accumulator], optimize: str
) -> Iterator[Folding]:
    plain, *others = foldings(tuple(accumulator.weights for accumulator in accumulators))
    yield plain
    low, high = plan.signal.range
    for folding in others if lane.holds(min(2 * low, low - high), max(2 * high, high - low)) else ():
        main = main_segment(folding)
        is_mirror = [leg.direction for leg in main.legs] == [1, -1]
        is_long = len(main.indices) * lane.bits >= (2 if optimize == "speed" else 8) * VECTOR_BITS
        if is_mirror and is_long and all(all(s.signs) for t in accumulators for s in strands(t.weights, main)):
            yield folding


def _vectors(plan: WindowPlan, lane: IntType, digits: Digits, folding: Folding, optimize: str) -> Vectors:
    lanes = VECTOR_BITS // lane.bits
    bias = 0 if lane.holds(*plan.signal.range) else -lane.low
    accumulators = [
        accumulator._replace(start=accumulator.start + bias * sum(accumulator.weights))
        for accumulator in digits.accumulators
    ]
    is_short = optimize == "speed" and plan.length // lanes * len(accumulators) <= _STRAIGHT_PRODUCTS
    options = []
    for groups in dict.fromkeys(
        passes(accumulators, folding, room) for room in (_REGISTERS, _REGISTERS + 5 * is_short)
    ):
        table: list[int] = []
        sweeps = [_Sweeper(group, folding, lanes, table).sweep(optimize, looping=not is_short) for group in groups]
        options.append((sweeps, table))
    sweeps, table = min(options, key=lambda option: sum(sweep.instructions for sweep in option[0]))
    code = Reader(plan, Isa.HELIUM)
    gathered(code, digits)
    return Vectors(lane, bias, len(main_segment(folding).legs) > 1, sweeps, table, code.program(""))


class _Sweeper:
    def __init__(self, accumulators: Group, folding: Folding, lanes: int, table: list[int]) -> None:
        self.accumulators, self.main, self.lanes, self.table = accumulators, main_segment(folding), lanes, table
        self.mirrored = len(self.main.legs) > 1
        self.odd = {t.name for t in accumulators if any(min(s.signs) < 0 for s in strands(t.weights, self.main))}
        self.started: set[str] = set()

    def sweep(self, optimize: str, *, looping: bool) -> VectorPass:
        accumulators, lanes, length = self.accumulators, self.lanes, len(self.accumulators[0].weights)
        first, whole = self.main.indices.start, len(self.main.indices) // lanes
        a_round = 1 if optimize == "size" else max(1, 16 // len(accumulators))
        rounds = whole // a_round if looping and whole >= 2 * a_round else 0
        preset = [
            accumulator
            for accumulator in accumulators
            if rounds or accumulator.start or not any(accumulator.weights)
        ]
        self.started = {accumulator.name for accumulator in preset}
        before = [self._step(0, range(first))] if first else []
        looped_to, folded_to = first + rounds * a_round * lanes, first + whole * lanes
        # Every round runs the same code, so a row is free of the table only if it is so throughout.
        throughout = [set(accumulator.weights[first:looped_to]) for accumulator in accumulators]
        everything = range(length)
        looped = [self._step(k, everything, self.mirrored, throughout) for k in range(first, looped_to, lanes)]
        after = [self._step(k, everything, self.mirrored) for k in range(looped_to, folded_to, lanes)]
        rest = range(folded_to, length - whole * lanes * self.mirrored)
        for k in rest[::lanes]:
            overlap = max(0, k + lanes - length)
            after.append(self._step(k - overlap, range(k, rest.stop))._replace(overlap=overlap))
        return VectorPass(accumulators, preset, before, looped[:a_round], rounds, after)

    def _step(
        self, first: int, counted: range, mirrored: bool = False, seen: Sequence[set[int]] = ()
    ) -> VectorStep:
        products = []
        for k, accumulator in enumerate(self.accumulators):
            weights = accumulator.weights[first : first + self.lanes]
            if not seen:
                weights = tuple(weight * (index in counted) for index, weight in enumerate(weights, first))
            values = seen[k] if seen else set(weights)
            if values != {0}:
                vector = "y" if not mirrored else "odd" if accumulator.name in self.odd else "even"
                use = Use.TOTAL if values == {1} else Use.DOT
                products.append(VectorProduct(accumulator, use, vector, accumulator.name not in self.started))
                self.started.add(accumulator.name)
                self.table.extend(() if use is Use.TOTAL else weights)
        return VectorStep(tuple(products), mirrored=mirrored)
