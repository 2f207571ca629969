"""Helium's schedules: each vector of samples is multiplied across by each row's weights.

Where every row is even or odd, a vector from the far end is gathered backward, and added or subtracted first.
"""

from collections.abc import Iterator, Sequence
from itertools import product

from mcufit.cores import VECTOR_BITS, Isa
from mcufit.exact.types import INT16, INT32, IntType
from mcufit.fits.window.plan import WindowPlan
from mcufit.fits.window.symmetry import Folding, foldings, main_segment, strands
from mcufit.ir.ops import Dual, PackedAdd, Program
from mcufit.schedule.dots.digits import Accumulator, Digits, as_levels, gathered, split
from mcufit.schedule.dots.passes import Group, passes
from mcufit.schedule.reader import BACKWARD, FORWARD, WEIGHTS, Reader, lane_bias
from mcufit.schedule.source import Source

_STRAIGHT_PRODUCTS, _PRODUCTS_A_ROUND = 96, 16
_LONG = 1024  # samples, from which wide lanes are not tried where narrow ones serve
_REGISTERS, _MOST_REGISTERS = 9, 14  # for sums


def vector_lanes(plan: WindowPlan) -> list[IntType]:
    """The kinds of lane that are worth trying. There is none if the window fills no vector, or has a stride."""
    bits = plan.signal.c_type.bits
    is_narrow = bits <= 16 and plan.length >= _LONG
    is_narrow &= all(INT16.holds(min(total.weights), max(total.weights)) for total in plan.sums)
    lanes = (INT16,) if is_narrow else (INT16, INT32)
    return [
        lane for lane in lanes if plan.stride == 1 and bits <= lane.bits and plan.length * lane.bits >= VECTOR_BITS
    ]


def vector_programs(plan: WindowPlan, optimize: str, source: Source) -> Iterator[Program]:
    for lane in vector_lanes(plan):
        for digits in filter(None, (split(plan, lane.bits), as_levels(plan, lane))):
            bias, vectors = lane_bias(plan.signal, lane), plan.length * lane.bits // VECTOR_BITS
            accumulators = [
                each._replace(start=each.start + bias * sum(each.weights)) for each in digits.accumulators
            ]
            is_straight = (
                optimize == "speed" and not source.wraps and vectors * len(accumulators) <= _STRAIGHT_PRODUCTS
            )
            a_round = (
                0 if is_straight else 1 if optimize == "size" else _PRODUCTS_A_ROUND // (1 + 3 * source.wraps)
            )
            rooms = (_REGISTERS, _MOST_REGISTERS) if is_straight else (_REGISTERS,)
            options = product(_foldings(plan, lane, accumulators, optimize), rooms)
            for folding, groups in dict.fromkeys(
                (each, passes(accumulators, each, room)) for each, room in options
            ):
                yield _program(plan, lane, digits, folding, groups, a_round)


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


def _program(
    plan: WindowPlan, lane: IntType, digits: Digits, folding: Folding, groups: Sequence[Group], a_round: int
) -> Program:
    """A round of a loop has about `a_round` products. With none, the code is straight."""
    code, lanes = Reader(plan, Isa.HELIUM), VECTOR_BITS // lane.bits
    code.point(WEIGHTS, 0)
    for group in groups:
        _VectorPass(code, group, folding, lanes).run(a_round and max(1, a_round // len(group)))
        code.refuse_bad_samples()
    gathered(code, digits)
    images = " and their mirror images" * bool(main_segment(folding).legs[1:])
    method = f"Dot products, {lanes} samples{images} to an instruction."
    if bias := lane_bias(plan.signal, lane):
        method += f" Each is less {bias}, which the sums' starts make up for."
    return code.program(method, lane)._replace(lanes=lanes)


class _VectorPass:
    def __init__(self, code: Reader, accumulators: Group, folding: Folding, lanes: int) -> None:
        self.code, self.accumulators, self.main, self.lanes = code, accumulators, main_segment(folding), lanes
        self.mirrored = len(self.main.legs) > 1
        self.odd = {t.name for t in accumulators if any(min(s.signs) < 0 for s in strands(t.weights, self.main))}

    def run(self, vectors_a_round: int) -> None:
        code, lanes, length, step = self.code, self.lanes, self.code.plan.length, vectors_a_round * self.lanes
        first, whole = self.main.indices.start, len(self.main.indices) // lanes * lanes
        rounds = whole // step if 0 < 2 * step <= whole else 0
        for each in self.accumulators:
            if rounds or each.start or not any(each.weights):
                code.set(each.name, each.start, wide=each.wide)
        if first:  # that sample has no mirror image
            code.point(FORWARD, 0)
            self._step(0, range(first))
        code.point(FORWARD, first)
        if self.mirrored:
            code.point(BACKWARD, length)
        looped = range(first, first + rounds * step)
        if rounds:
            self._loop(looped, step)
        for index in range(looped.stop, first + whole, lanes):
            self._step(index, range(index, index + lanes), mirrored=self.mirrored)
        rest = range(first + whole, length - whole * self.mirrored)
        for index in rest[::lanes]:
            # So that no load passes the buffer's end, the last overlaps the one before, with weights of zero.
            self._step(min(index, length - lanes), range(index, min(index + lanes, rest.stop)))

    def _loop(self, looped: range, step: int) -> None:
        """Every round runs the same code, so a row is free of the table only if it is so throughout."""
        code, lanes = self.code, self.lanes
        tabled = [
            each for each in self.accumulators if set(each.weights[looped.start : looped.stop]) not in ({0}, {1})
        ]
        steps = {FORWARD: step} | ({BACKWARD: -step} if self.mirrored else {})
        with code.repeating(len(looped) // step, steps | ({WEIGHTS: step * len(tabled)} if tabled else {}), {}):
            for index in looped[:step:lanes]:
                self._step(index, looped, mirrored=self.mirrored)
        code.table += [
            w for index in looped[step::lanes] for each in tabled for w in each.weights[index : index + lanes]
        ]

    def _step(self, index: int, counted: range, *, mirrored: bool = False) -> None:
        """The vector from that index on. The `counted` samples decide what each accumulator does with it."""
        code, lanes = self.code, self.lanes
        used = [each for each in self.accumulators if any(each.weights[counted.start : counted.stop])]
        if not (used or code.guarding):
            return
        samples = code.vector("y", FORWARD, index, lanes)
        if mirrored:
            image = code.vector("image", BACKWARD, code.plan.length + self.main.indices.start - index, -lanes)
            folds = sorted({"odd" if each.name in self.odd else "even" for each in used})
            code.ops += [PackedAdd(fold, samples, image, fold == "odd") for fold in folds]
        for each in used:
            weights = [
                weight * (k in counted) for k, weight in enumerate(each.weights[index : index + lanes], index)
            ]
            factors = ""
            if {*weights, *each.weights[counted.start : counted.stop]} != {1}:
                factors = code.vector("weights", WEIGHTS, len(code.table), lanes)
                code.table += weights
            vector = samples if not mirrored else "odd" if each.name in self.odd else "even"
            code.ops.append(Dual(each.name, code.so_far(each.name) or None, vector, factors, each.wide))
            code.define(each.name, None, wide=each.wide)
