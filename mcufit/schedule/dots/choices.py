"""The dot-product schedules that are worth pricing for a plan."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from mcufit.cores import Isa
from mcufit.exact.types import INT16, INT32, UINT16, UINT32, IntType
from mcufit.fits.window.plan import WindowPlan
from mcufit.fits.window.symmetry import MAX_LEGS, Folding, foldings, main_segment, unfolded
from mcufit.ir.builder import UnfitError
from mcufit.ir.ops import Program
from mcufit.schedule.dots.digits import Digits, as_centred, split, with_running_line
from mcufit.schedule.dots.passes import Group, passes, registers
from mcufit.schedule.dots.products import Dots, ProductPass, dot_products
from mcufit.schedule.reader import STRAIGHT_OPERATIONS, has_pairs, is_worth_scanning, round_length
from mcufit.schedule.source import Source

_LONG = 256  # indices, from which the table outweighs any loop
_MANY_ACCUMULATORS = 12  # past which pricing takes too long to try passes of several sizes
# Registers for the sums of one pass.
_ROOMS = {Isa.BASELINE: (4, 7, 10), Isa.MAINLINE: (5, 7, 9), Isa.DSP: (5, 7, 9)}
_FOR_A_WIDE_SUM = {Isa.BASELINE: 3, Isa.MAINLINE: 2, Isa.DSP: 2}


def dots_programs(plan: WindowPlan, isa: Isa, optimize: str, source: Source) -> Iterator[Program]:
    scannable = optimize == "speed" and is_worth_scanning(plan, isa) and not source.wraps
    for dots in _dots_choices(plan, isa, optimize):
        if source.wraps and not 0 < dots.walks[0].step <= source.room // 2:
            continue
        with suppress(UnfitError):
            yield dot_products(plan, isa, dots._replace(scanned=scannable and len(dots.walks[0].accumulators) > 2))


def plain_dots(plan: WindowPlan, isa: Isa | None) -> Program:
    digits = split(plan, 32)
    walk = ProductPass(tuple(digits.accumulators), unfolded(plan.length), 1)
    return dot_products(plan, isa, Dots(digits, (walk,), _narrowest_table(digits)))


def _narrowest_table(digits: Digits) -> IntType:
    return (
        INT16
        if all(
            INT16.holds(min(accumulator.weights), max(accumulator.weights)) for accumulator in digits.accumulators
        )
        else INT32
    )


def suits_products(plan: WindowPlan) -> bool:
    """Running sums take an add for each level, and a dot product two or three operations for each row."""
    return plan.degree is None or len(plan.sums) <= plan.degree or plan.length < 16


def _dots_choices(plan: WindowPlan, isa: Isa, optimize: str) -> Iterator[Dots]:
    ways = [(split(plan, 32), False)] if suits_products(plan) else []
    if isa is Isa.DSP and has_pairs(plan):
        ways += [(digits, True) for digits in (split(plan, 16), as_centred(plan)) if digits]
    if running := with_running_line(plan):
        ways.append((running, False))
    for digits, dual in ways:
        plain, *folded = foldings(tuple(accumulator.weights for accumulator in digits.accumulators))
        folded = [] if digits is running else folded
        if dual and folded and plan.degree is None and len(digits.accumulators) >= 2 * len(plan.sums) - 1 > 1:
            continue  # two digits at two to an instruction gain nothing on one folded product
        worthwhile = _worth_unrolling(plan, isa, plain, folded, dual=dual)
        for folding in dict.fromkeys(worthwhile):
            yield from _unrolled(plan, digits, isa, folding, dual=dual)
        # Fast code needs the smallest loops only for what is too short to unroll, and for unaligned buffers.
        is_small = optimize == "size"
        for folding in dict.fromkeys((*worthwhile, plain) if is_small else () if dual else worthwhile):
            if is_small or len(main_segment(folding).indices) < _LONG:
                table = UINT32 if dual else _narrowest_table(digits)
                for groups in _groupings(digits, isa, folding, _ROOMS[isa])[0 if is_small else -1 :]:
                    yield Dots(digits, tuple(ProductPass(group, folding, 1 + dual) for group in groups), table)


def _worth_unrolling(
    plan: WindowPlan, isa: Isa, plain: Folding, folded: Sequence[Folding], *, dual: bool
) -> list[Folding]:
    """The one with the fewest products, and some with fewer legs where many would be a trouble."""
    if not folded:
        return [plain]
    # Their sum can overflow a lane or a word, and on Armv6-M they lie too far apart for one cursor.
    two_legs = [each for each in folded if len(main_segment(each).legs) == 2][-1:]
    if not INT32.holds(*(MAX_LEGS * 2 * end for end in plan.signal.range)) or plan.length < 16:
        return [plain, *two_legs, folded[-1]]
    if dual:
        # A mirror image need not join its word, so only the legs that run forward have to fit a lane.
        width = max(plan.signal.high - plan.signal.low, *(2 * abs(end) - 1 for end in plan.signal.range))
        fitting = [each for each in folded if _forward_legs(each) <= max(1, UINT16.high // width)]
        return fitting[-2:] or [plain]
    return [*two_legs, folded[-1]] if isa is Isa.BASELINE else [folded[-1]]


def _forward_legs(folding: Folding) -> int:
    return sum(leg.direction > 0 for leg in main_segment(folding).legs)


def _unrolled(plan: WindowPlan, digits: Digits, isa: Isa, folding: Folding, *, dual: bool) -> Iterator[Dots]:
    """Straight-line code, and long rounds of a loop."""
    width, (indices, legs) = 1 + dual, main_segment(folding)
    table = UINT32 if dual else INT32 if isa is Isa.BASELINE else _narrowest_table(digits)

    def looped(group: Group) -> ProductPass:
        return ProductPass(
            group, folding, round_length(len(indices), _units(group, isa, len(legs)) * width, width)
        )

    if len(indices) * registers(digits.accumulators, _FOR_A_WIDE_SUM[isa]) <= STRAIGHT_OPERATIONS * width:
        for groups in _groupings(digits, isa, folding, _ROOMS[isa]):
            walks = tuple(ProductPass(group, folding) for group in groups)
            yield Dots(digits, walks, UINT32 if dual else None)
            if isa is Isa.BASELINE:
                yield Dots(digits, walks, INT32)
    if len(indices) >= 16 * width:
        # On Armv7-M a second cursor leaves too few registers for the fullest passes.
        is_crowded = legs[-1].direction < 0 and isa is not Isa.BASELINE
        for groups in _groupings(digits, isa, folding, _ROOMS[isa][:-1] if is_crowded else _ROOMS[isa]):
            yield Dots(digits, tuple(map(looped, groups)), table)


def _groupings(digits: Digits, isa: Isa, folding: Folding, rooms: Sequence[int]) -> list[tuple[Group, ...]]:
    """From many passes to few. A second pass is not tried where one leaves registers to spare."""
    if isa is not Isa.BASELINE and registers(digits.accumulators) <= _ROOMS[isa][1]:
        return [(tuple(digits.accumulators),)]
    if len(digits.accumulators) > _MANY_ACCUMULATORS:
        rooms = _ROOMS[isa][1:2]
    return list(dict.fromkeys(passes(digits.accumulators, folding, room, _FOR_A_WIDE_SUM[isa]) for room in rooms))


def _units(group: Group, isa: Isa, legs: int) -> int:
    """In a round of a loop."""
    if isa is Isa.BASELINE:
        return 16 if any(accumulator.wide for accumulator in group) else max(4, 32 // (len(group) + legs))
    return max(4, 48 // (len(group) + legs))
