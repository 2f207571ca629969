"""The sum of the products of two signals' samples, from which their covariance comes."""

from collections.abc import Sequence
from dataclasses import replace

from mcufit.cores import Isa
from mcufit.exact.interval import Interval
from mcufit.exact.types import INT32, INT64
from mcufit.fits.window.plan import WindowPlan
from mcufit.ir.ops import Load, Loop, Op, Program, Store
from mcufit.schedule.reader import FORWARD, Reader, round_length
from mcufit.schedule.ring import over_ring, unrolled
from mcufit.schedule.running.levels import in_rounds
from mcufit.schedule.source import Source

_PRODUCTS, _OTHER = "products", "z"
_LONGEST_STRAIGHT, _LONGEST_ROUND = 24, 12  # frames


def products_program(
    plan: WindowPlan, other: Interval, distance: int, isa: Isa | None, optimize: str, source: Source
) -> Program:
    """Of the plan's signal and one in the range `other`, that many elements on. Both have been checked."""
    code, length = Reader(replace(plan, stride=1) if source.wraps else plan, isa), plan.length
    code.guarding = False
    is_fast = isa is not None and optimize == "speed"
    largest = max(map(abs, plan.signal.range)) * max(map(abs, other))
    in_a_word = INT32.high // largest
    is_wide = in_a_word < length

    def run(indices: range) -> None:
        for first in range(0, len(indices), in_a_word or 1):
            some, total = indices[first : first + (in_a_word or 1)], "product" if is_wide else _PRODUCTS
            code.forget("product")
            for index in some:
                own, beside = code.sample(index), code.define(code.load(f"{_OTHER}{index}", index), other)
                if is_wide and len(some) == 1:
                    code.add(_PRODUCTS, code.so_far(_PRODUCTS), beside, own, wide=True)
                else:
                    code.multiply_add(total, beside, own, subtract=False)
            if is_wide and len(some) > 1:
                code.add(_PRODUCTS, code.so_far(_PRODUCTS), 1, code.define(total, INT32.span), wide=True)

    step = length if length <= _LONGEST_STRAIGHT else round_length(length, _LONGEST_ROUND)
    code.wide |= {_PRODUCTS} if is_wide else set()
    code.point(FORWARD, 0)
    in_rounds(code, range(length), step if is_fast and not source.wraps else 1, run, {_PRODUCTS: None})
    code.define(_PRODUCTS, (-length * largest, length * largest), wide=is_wide)
    code.ops.append(Store(_PRODUCTS, code.operand(_PRODUCTS, True), INT64))
    program = code.program("")
    if source.wraps:
        program = over_ring(program, 1, source)
    program = program._replace(ops=_moved(program.ops, distance))
    return unrolled(program) if source.wraps and is_fast else program


def _moved(ops: Sequence[Op], distance: int) -> tuple[Op, ...]:
    """The other signal's loads, which stood at their frame's start while cursors were being chosen."""

    def moved(op: Op) -> Op:
        if type(op) is Loop:
            return op._replace(body=_moved(op.body, distance))
        is_other = type(op) is Load and op.target.startswith(_OTHER)
        return op._replace(offset=op.offset + distance) if is_other and type(op) is Load else op

    return tuple(map(moved, ops))
