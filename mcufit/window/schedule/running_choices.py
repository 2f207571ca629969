"""The running-sum schedules that are worth pricing for a plan."""

from collections.abc import Iterator
from contextlib import suppress
from math import comb

from mcufit.cores import Isa
from mcufit.fixed.types import INT32, UINT32
from mcufit.window.plan import Plan
from mcufit.window.schedule.builder import UnfitError
from mcufit.window.schedule.ops import Program
from mcufit.window.schedule.paired import lane_capacity
from mcufit.window.schedule.reader import STRAIGHT_OPERATIONS, has_pairs, round_length
from mcufit.window.schedule.running import Packing, Running, running_sums
from mcufit.window.schedule.triples import with_triples


def running_programs(plan: Plan, isa: Isa, optimize: str) -> Iterator[Program]:
    for choice in dict.fromkeys(_choices(plan, isa, optimize)):
        with suppress(UnfitError):
            program = running_sums(plan, isa, choice)
            yield with_triples(program) if isa is Isa.DSP else program


def _choices(plan: Plan, isa: Isa, optimize: str) -> Iterator[Running]:
    if plan.degree is None:
        return
    length, levels = plan.length, plan.degree + 1
    wide = any(total.wide for total in plan.sums)

    def steps(unit: int) -> set[int]:
        """Samples in a round: few, many, or all of them."""
        if optimize == "size":
            sizes = [1, 2, 4, 8]
        else:
            sizes = [max(8, 128 // levels)] + ([32] if isa is Isa.BASELINE else [])  # as far as its loads reach
        options = {round_length(length, max(size, unit), unit) for size in sizes}
        if length * levels <= (STRAIGHT_OPERATIONS if optimize == "speed" else 64):
            options.add(length + -length % unit)
        return options

    shapes = [(Packing.SINGLE, 0)]
    if has_pairs(plan):
        shapes.append((Packing.UNPACKED if plan.signal.low < 0 and isa is Isa.BASELINE else Packing.PAIRED, 0))
        capacity = min(lane_capacity(plan, isa), 64)
        chunks = {capacity, capacity // 4 * 2} if length > capacity // 2 else {capacity}
        shapes += [(Packing.PAIRED, chunk) for chunk in sorted(chunks) if chunk > 2 * levels]
    for packing, chunk in shapes:
        unit = chunk or (1 if packing is Packing.SINGLE else 2)
        if not (wide and packing is Packing.PAIRED):
            yield from (Running(packing, step, chunk) for step in sorted(steps(unit)))
        if wide and (most := min(_word_capacity(plan), 192 // levels, length // levels)) >= max(unit, 2 * levels):
            for block in {
                round_length(length, most, unit),
                max(unit, (1 << most.bit_length() - 1) // unit * unit),
            }:
                for step in sorted(steps(block)):
                    yield Running(packing, step, chunk, block)
    if isa is Isa.BASELINE:
        yield Running(Packing.SINGLE, round_length(length, 4))


def _word_capacity(plan: Plan) -> int:
    """How many samples the top level can sum in a word."""
    low, high = plan.signal.range
    top = (plan.degree or 0) + 1
    counts = (comb(length + top - 1, top) for length in range(1, 129))
    return sum(
        INT32.holds(low * count, high * count) or UINT32.holds(low * count, high * count) for count in counts
    )
