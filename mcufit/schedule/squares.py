"""The sum of the squared samples, from which the variance comes."""

from mcufit.cores import Isa
from mcufit.exact.interval import Interval
from mcufit.exact.types import UINT32, UINT64
from mcufit.fits.window.plan import WindowPlan
from mcufit.ir.builder import Builder, Value
from mcufit.ir.ops import Operand, Program, Square, Store
from mcufit.schedule.reader import FORWARD, Reader, has_pairs, round_length
from mcufit.schedule.running.levels import in_rounds
from mcufit.schedule.running.paired import is_dual

SQUARES = "squares"
_LONGEST_STRAIGHT, _LONGEST_ROUND = 32, 16  # samples


def has_dual_squares(plan: WindowPlan, isa: Isa | None) -> bool:
    return is_dual(plan, isa) and has_pairs(plan)


def squares_program(plan: WindowPlan, isa: Isa | None, optimize: str, dropped: int) -> Program:
    """Each square loses its `dropped` low bits. The samples' range has been checked."""
    code, length = Reader(plan, isa), plan.length
    code.guarding = False
    code.wide.add(SQUARES)
    is_fast = isa is not None and optimize == "speed"
    has_duals = is_fast and has_dual_squares(plan, isa)
    in_a_word = max(1, UINT32.high // max(end * end for end in plan.signal.range))

    def run(indices: range) -> None:
        paired = len(indices) // 2 * 2 * has_duals
        for index in indices[:paired:2]:
            pair = code.pair(index)
            code.dual(SQUARES, code.so_far(SQUARES) or None, pair, pair, wide=True)
        for first in range(paired, len(indices), in_a_word):
            code.forget("square")
            for index in indices[first : first + in_a_word]:
                value = square(code, "square", code.sample(index), dropped)
            code.add(SQUARES, code.so_far(SQUARES), 1, value, wide=True)

    step = length if length <= _LONGEST_STRAIGHT else round_length(length, _LONGEST_ROUND, 2)
    code.point(FORWARD, 0)
    in_rounds(code, range(length), step if is_fast else 1, run, {SQUARES: None})
    code.ops.append(Store(SQUARES, code.operand(SQUARES), UINT64))
    return code.program("The sum of the squares.")


def square(code: Builder, name: str, sample: str, dropped: int) -> Value:
    """The sample's square, without its low bits. One that fits a word joins what `name` holds already."""
    span: Interval | None = code.spans[sample]
    assert span
    largest = max(end * end for end in span)
    if largest > UINT32.high:
        code.ops.append(Square(name, sample, span))
        return Operand(code.define(name, (0, largest), wide=True), dropped, None, False, True)
    code.multiply_add(name, sample, sample, subtract=False)
    return code.define(name, (0, UINT32.high))
