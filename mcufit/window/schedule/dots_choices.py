"""The dot-product schedules that are worth pricing for a plan."""

from collections.abc import Iterator
from contextlib import suppress

from mcufit.cores import Isa
from mcufit.fixed.types import INT16, INT32, UINT32, IntType
from mcufit.window.plan import Plan
from mcufit.window.schedule.builder import UnfitError
from mcufit.window.schedule.digits import Digits, as_centred, split
from mcufit.window.schedule.dots import Dots, Walk, dot_products
from mcufit.window.schedule.folds import foldings, main_segment, unfolded
from mcufit.window.schedule.ops import Program
from mcufit.window.schedule.passes import Group, passes, registers
from mcufit.window.schedule.reader import STRAIGHT_OPERATIONS, has_pairs, is_guarded, round_length

# Registers for the sums of one pass.
_ROOMS = {Isa.BASELINE: (4, 7, 10), Isa.MAINLINE: (5, 7, 9), Isa.DSP: (5, 7, 9)}


def dots_programs(plan: Plan, isa: Isa, optimize: str) -> Iterator[Program]:
    scannable = isa is Isa.BASELINE and is_guarded(plan.signal) and has_pairs(plan) and plan.length >= 16
    scannable &= optimize == "speed"
    for dots in _dots_choices(plan, isa):
        with suppress(UnfitError):
            yield dot_products(plan, isa, dots._replace(scanned=scannable and len(dots.walks[0].tracks) > 2))


def portable_dots(plan: Plan) -> Program:
    digits = split(plan, 32)
    walk = Walk(tuple(digits.tracks), unfolded(plan.length), 1)
    return dot_products(plan, None, Dots(digits, (walk,), _narrowest_table(digits)))


def _narrowest_table(digits: Digits) -> IntType:
    return INT16 if all(INT16.holds(min(track.weights), max(track.weights)) for track in digits.tracks) else INT32


def suits_products(plan: Plan) -> bool:
    """Running sums take an add for each level, and a dot product two or three operations for each row."""
    return plan.degree is None or len(plan.sums) <= plan.degree or plan.length < 16


def _dots_choices(plan: Plan, isa: Isa) -> Iterator[Dots]:
    if suits_products(plan):
        yield from _walks(plan, isa, split(plan, 32), dual=False)
    if isa is Isa.DSP and has_pairs(plan):
        for digits in filter(None, (split(plan, 16), as_centred(plan))):
            yield from _walks(plan, isa, digits, dual=True)


def _walks(plan: Plan, isa: Isa, digits: Digits, *, dual: bool) -> Iterator[Dots]:
    narrow = UINT32 if dual else _narrowest_table(digits)
    table = INT32 if isa is Isa.BASELINE else narrow
    width = 2 if dual else 1
    for_a_wide_one = 3 if isa is Isa.BASELINE else 2
    words = registers(digits.tracks, for_a_wide_one)
    options = foldings(tuple(track.weights for track in digits.tracks))
    # Many legs overflow a lane, and on Armv6-M lie too far apart for one cursor.
    few_legs = [each for each in options if len(main_segment(each).legs) <= 2][-1:]
    choices = options[1:] if dual else few_legs * (isa is Isa.BASELINE)
    for folding in dict.fromkeys((*choices, options[-1], options[0])):
        length, legs = len(main_segment(folding).indices), len(main_segment(folding).legs)
        worthwhile = legs > 1 or len(options) == 1 or plan.length < 16
        for groups in dict.fromkeys(passes(digits.tracks, folding, room, for_a_wide_one) for room in _ROOMS[isa]):
            if length * words <= STRAIGHT_OPERATIONS * width and worthwhile:
                walks = tuple(Walk(group, folding) for group in groups)
                yield Dots(digits, walks, UINT32 if dual else None)
                if isa is Isa.BASELINE:
                    yield Dots(digits, walks, INT32)
            if length >= 16 * width and worthwhile:
                steps = (round_length(length, _units(group, isa, legs) * width, width) for group in groups)
                yield Dots(digits, tuple(Walk(g, folding, s) for g, s in zip(groups, steps, strict=True)), table)
            yield Dots(digits, tuple(Walk(group, folding, width) for group in groups), narrow)


def _units(group: Group, isa: Isa, legs: int) -> int:
    """In a round of a loop."""
    if isa is Isa.BASELINE:
        return 16 if any(track.wide for track in group) else max(4, 32 // (len(group) + legs))
    return max(4, 48 // (len(group) + legs))
