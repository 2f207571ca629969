"""The dot-product schedules that are worth pricing for a plan."""

from collections.abc import Iterator
from contextlib import suppress

from mcufit.cores import Isa
from mcufit.fixed.types import INT16, INT32, UINT32
from mcufit.window.plan import Plan
from mcufit.window.schedule.builder import UnfitError
from mcufit.window.schedule.digits import Digits, split
from mcufit.window.schedule.dots import Dots, dot_products
from mcufit.window.schedule.folds import foldings
from mcufit.window.schedule.ops import Program
from mcufit.window.schedule.reader import STRAIGHT_OPERATIONS, has_pairs, is_guarded, round_length


def dots_programs(plan: Plan, isa: Isa, optimize: str) -> Iterator[Program]:
    scannable = isa is Isa.BASELINE and is_guarded(plan.signal) and has_pairs(plan) and plan.length >= 16
    scannable &= optimize == "speed"
    for dots in _dots_choices(plan, isa):
        with suppress(UnfitError):
            yield dot_products(plan, isa, dots._replace(scanned=scannable and dots.rows_a_pass > 2))


def portable_dots(plan: Plan) -> Program:
    digits = split(plan, 32)
    table = INT16 if _largest(digits) <= INT16.high else INT32
    segments = next(foldings([track.weights for track in digits.tracks]))
    return dot_products(plan, None, Dots(digits, segments, len(digits.tracks), 1, table))


def _largest(digits: Digits) -> int:
    return max(max(map(abs, track.weights)) for track in digits.tracks)


def suits_products(plan: Plan, *, dual: bool) -> bool:
    """Running sums take an add for each level, and a dot product two or three operations for each row."""
    return plan.degree is None or len(plan.sums) <= plan.degree + dual or plan.length < 16


def _dots_choices(plan: Plan, isa: Isa) -> Iterator[Dots]:
    dual = isa is Isa.DSP and has_pairs(plan)
    if suits_products(plan, dual=dual):
        yield from _walks(plan, isa, split(plan, 32), dual=False)
        if dual:
            yield from _walks(plan, isa, split(plan, 16), dual=True)


def _walks(plan: Plan, isa: Isa, digits: Digits, *, dual: bool) -> Iterator[Dots]:
    tracks = digits.tracks
    plain, *folded = foldings([track.weights for track in tracks])
    room = 6 if isa is Isa.BASELINE else 9
    words = sum((4 if isa is Isa.BASELINE else 2) if track.wide else 1 for track in tracks)
    passes = -(-words // room)
    pass_sizes = {
        -(-len(tracks) // count) for count in (passes, max(1, passes - 1), passes + (isa is Isa.BASELINE))
    }
    narrow = INT16 if _largest(digits) <= INT16.high else INT32
    table = UINT32 if dual else INT32 if isa is Isa.BASELINE else narrow
    width = 2 if dual else 1
    for segments in (*folded[-2:], plain) if dual else (*folded[-1:], plain):
        length = max(len(segment.indices) for segment in segments)
        for rows in sorted(pass_sizes):
            worthwhile = segments is not plain or not folded or dual
            if length * words <= STRAIGHT_OPERATIONS * width and worthwhile:
                yield Dots(digits, segments, rows, table=UINT32 if dual else None)
                if isa is Isa.BASELINE and segments is plain:
                    yield Dots(digits, segments, rows, table=INT32)
                    if has_pairs(plan):
                        yield Dots(digits, segments, rows, table=INT32, unpacked=True)
            if length >= 16 * width and worthwhile:
                products = (16 if isa is Isa.BASELINE else 32) // rows // len(segments[0].legs)
                yield Dots(digits, segments, rows, round_length(length, max(4, products) * width, width), table)
            yield Dots(digits, segments, rows, width, UINT32 if dual else narrow)
    if plan.length < 4:
        yield Dots(digits, plain, len(tracks))
