"""Lists the schedules that a plan's structure allows, and picks one for each instruction set by price."""

from collections.abc import Iterator
from contextlib import suppress
from math import isqrt
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.fixed.types import INT16, INT32, INT64, UINT32
from mcufit.window.plan import Linear, Plan
from mcufit.window.schedule.builder import UnfitError
from mcufit.window.schedule.cost import PRICES, Price, price
from mcufit.window.schedule.digits import Digits, split, word_digit_bits
from mcufit.window.schedule.dots import Dots, dot_products
from mcufit.window.schedule.folds import foldings
from mcufit.window.schedule.mix import Mix, mix
from mcufit.window.schedule.ops import Burst, Form, Load, Op, Program, flattened
from mcufit.window.schedule.reader import has_pairs
from mcufit.window.schedule.registers import pressures, with_grouped_loads
from mcufit.window.schedule.running import Packing, Running, packed_capacity, running_sums

# Straight-line code is considered up to this many multiplies or adds.
_STRAIGHT_OPERATIONS = 400


class Schedule(NamedTuple):
    """One path's code. `unaligned` serves buffers that `sums` cannot: Armv6-M loads words only at multiples of 4."""

    isa: Isa | None
    sums: Program
    mixes: tuple[tuple[Op, ...], ...]
    unaligned: Program | None = None


def score(cost: Price, optimize: str) -> float:
    """Lower is better. Fast code may double in size for about an eighth fewer cycles; small code, for half."""
    if optimize == "size":
        return float((cost.size + 60) * (cost.cycles + 30))
    return float((cost.cycles + 30) * (cost.size + 400) ** 0.2)


def choose(plan: Plan, isa: Isa | None, optimize: str) -> Schedule:
    mixes = tuple(_best_mix(plan, linear, isa) for linear in plan.linears)
    if isa is None:
        return Schedule(None, _portable(plan), mixes)
    priced = [(price(program, isa, plan.signal), program) for program in candidates(plan, isa)]
    if isa is not Isa.BASELINE:
        return Schedule(isa, min(priced, key=lambda item: score(item[0], optimize))[1], mixes)
    anywhere = [item for item in priced if not needs_alignment(item[1])]
    spare_cost, spare = min(anywhere, key=lambda item: score(item[0], "size"))

    def with_spare(item: tuple[Price, Program]) -> float:
        cost, program = item
        if needs_alignment(program):
            cost = Price(cost.cycles + 3, cost.size + spare_cost.size)
        return score(cost, optimize)

    best = min(priced, key=with_spare)[1]
    return Schedule(isa, best, mixes, spare if needs_alignment(best) else None)


def needs_alignment(program: Program) -> bool:
    return any(isinstance(op, Load | Burst) and op.form is Form.PAIR for op in flattened(program.ops))


def candidates(plan: Plan, isa: Isa) -> Iterator[Program]:
    """Every schedule worth pricing that the interval checker accepts."""
    for choice in (*_running_choices(plan, isa), *_dots_choices(plan, isa)):
        with suppress(UnfitError):
            program = (
                running_sums(plan, isa, choice) if isinstance(choice, Running) else dot_products(plan, isa, choice)
            )
            yield with_grouped_loads(program, isa, plan.signal.c_type, _register_budget(plan, program, isa))


def _register_budget(plan: Plan, program: Program, isa: Isa) -> int:
    """A register costs two cycles to save, and each group of loads one more than its length."""
    loads = (plan.length // 2 if needs_alignment(program) else plan.length) + len(program.table)
    return min(PRICES[isa].registers, max(pressures(program.ops)[0]) - 1 + max(2, isqrt(loads // 2) + 1))


def _portable(plan: Plan) -> Program:
    if plan.degree is not None:
        return running_sums(plan, None, Running(Packing.SINGLE, 1))
    digits = split(plan, 32)
    table = INT16 if _largest(digits) <= INT16.high else INT32
    segments = next(foldings([track.weights for track in digits.tracks]))
    return dot_products(plan, None, Dots(digits, segments, len(digits.tracks), 1, table))


def _steps(length: int, most: int, multiple: int = 1) -> int:
    """The longest round, between half of `most` and all of it, that leaves the least over."""
    options = range(most - most % multiple, most // 2, -multiple) or [multiple]
    return min(options, key=lambda step: (2 * (length // step) + length % step) if step <= length else length)


def _running_choices(plan: Plan, isa: Isa) -> Iterator[Running]:
    if plan.degree is None:
        return
    length, levels = plan.length, plan.degree + 1
    packings = [Packing.SINGLE]
    if has_pairs(plan):
        packings.append(Packing.UNPACKED if plan.signal.low < 0 and isa is Isa.BASELINE else Packing.PAIRED)
    wide = any(total.wide for total in plan.sums)
    for packing in packings:
        multiple = 1 if packing is Packing.SINGLE else 2
        steps = {multiple, *(_steps(length, most, multiple) for most in (4, 32) if 2 * most <= length)}
        if length * levels <= _STRAIGHT_OPERATIONS:
            steps.add(length + length % 2)
        yield from (Running(packing, step) for step in sorted(steps))
        if wide:
            for most in (8, 16, 24, 32):
                yield Running(packing, _steps(length, most, multiple), merging=True)
    if has_pairs(plan) and (capacity := packed_capacity(plan, isa)) > 2 * levels:
        step = (
            min(capacity, length - length % 2) if length <= capacity + 1 else _steps(length, min(capacity, 64), 2)
        )
        if step * levels <= _STRAIGHT_OPERATIONS:
            yield Running(Packing.PACKED, step, merging=True)
        if length > 64:
            yield Running(Packing.PACKED, _steps(length, min(capacity, 32), 2), merging=True)


def _largest(digits: Digits) -> int:
    return max(max(map(abs, track.weights)) for track in digits.tracks)


def _dots_choices(plan: Plan, isa: Isa) -> Iterator[Dots]:
    dual = isa is Isa.DSP and has_pairs(plan)
    rows, degree = len(plan.sums), plan.degree
    # Running sums take one add for each level, and a dot product at least three operations for each row.
    if degree is None or 3 * rows < degree + 1 or (dual and rows <= degree + 1):
        splits = [split(plan, 32)]
        bits = word_digit_bits(plan.length, *plan.signal.range)
        if isa is not Isa.DSP and bits >= 8 and any(total.wide for total in plan.sums):
            splits.append(split(plan, bits, only_wide=True))
        for digits in splits:
            yield from _walks(plan, isa, digits, dual=False)
        if dual:
            yield from _walks(plan, isa, split(plan, 16), dual=True)


def _walks(plan: Plan, isa: Isa, digits: Digits, *, dual: bool) -> Iterator[Dots]:
    tracks = digits.tracks
    plain, *folded = foldings([track.weights for track in tracks])
    room = PRICES[isa].registers - 4
    words = sum(1 + track.wide for track in tracks)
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
            if length * len(tracks) <= _STRAIGHT_OPERATIONS * width and worthwhile:
                yield Dots(digits, segments, rows, table=UINT32 if dual else None)
                if isa is Isa.BASELINE and segments is plain:
                    yield Dots(digits, segments, rows, table=INT32)
                    if has_pairs(plan):
                        yield Dots(digits, segments, rows, table=INT32, unpacked=True)
            if length >= 16 * width and worthwhile:
                yield Dots(
                    digits, segments, rows, _steps(length, 8 * width if rows < 4 else 4 * width, width), table
                )
            yield Dots(digits, segments, rows, width, UINT32 if dual else narrow)
    if plan.length < 4:
        yield Dots(digits, plain, len(tracks))


def _best_mix(plan: Plan, linear: Linear, isa: Isa | None) -> tuple[Op, ...]:
    options = []
    for choice in (Mix(INT32), Mix(INT64), Mix(INT64, 31), *(Mix(INT32, limb) for limb in (16, 15, 14, 13, 11))):
        if choice.limb < 31 and isa is not Isa.BASELINE:
            break
        with suppress(UnfitError):
            options.append(mix(linear, isa, choice))
        if options and len(options[0]) <= 2 + 2 * len(linear.products) and choice.accumulator is INT64:
            break
    return min(options, key=lambda ops: price(Program("", ops), isa or Isa.MAINLINE, plan.signal).cycles)
