"""Lists the schedules that a plan's structure allows, and picks one for each instruction set by price."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.fits.window.plan import WindowPlan
from mcufit.ir.builder import UnfitError
from mcufit.ir.ops import WORDS, Load, Loaded, LoadMultiple, Program, flattened
from mcufit.schedule.dots.choices import dots_programs, plain_dots, suits_products
from mcufit.schedule.mix_choices import best_mixes
from mcufit.schedule.networks.straight import straight_programs
from mcufit.schedule.reader import STRAIGHT_OPERATIONS
from mcufit.schedule.ring import over_ring, unrolled
from mcufit.schedule.running.choices import running_programs
from mcufit.schedule.running.levels import described
from mcufit.schedule.running.sums import Packing, Running, running_sums
from mcufit.schedule.source import Source
from mcufit.schedule.tuning.constants import with_literals
from mcufit.schedule.tuning.cost import Price, least_price, price
from mcufit.schedule.tuning.fusing import fused, with_result_aside
from mcufit.schedule.tuning.grouping import grouped_loads
from mcufit.schedule.tuning.load_multiple import Loading, loadings, with_load_multiples
from mcufit.schedule.tuning.registers import REGISTERS, Pressure
from mcufit.schedule.tuning.shuffles import shuffles
from mcufit.schedule.vectors import vector_programs

_SUMS_BESIDE_RESULT = 5  # with more in Armv6-M's high registers, the pointer to the result goes to the stack
_FEW_OPERATIONS, _FEW_SUMS = 48, 6
_FINALISTS = 2
_CLOSE = 1.06  # as much as another way to load can gain
_SHORT = 128  # samples, for a network
# Code that outgrows an M4's flash cache waits on every call, for up to 0.6 cycles a byte. Only a share is
# charged, as some code runs with no wait states. An M3 gets none: with no cache, its loops wait more.
_CACHE_BYTES = 1024
_CYCLES_AN_UNCACHED_BYTE = 0.05


class Priced(NamedTuple):
    cost: Price
    program: Program


def score(cost: Price, optimize: str) -> float:
    """Lower is better. A tenth fewer cycles is worth two kilobytes in fast code, and a tenth more in small."""
    if optimize == "size":
        return float((cost.size + 60) * (cost.cycles + 30))
    return float((cost.cycles + 30) * (cost.size + 9000) ** 0.5)


def _fallback_score(cost: Price, optimize: str) -> float:
    """For code that stands beside the main schedule, for unaligned samples or for a ring: its size weighs more."""
    return score(cost, optimize) if optimize == "size" else float((cost.cycles + 30) * (cost.size + 3000))


class Tuner:
    """Takes a plan's schedules the rest of the way to one instruction set.

    With `fusing` they fill the result, and otherwise the sums.
    """

    def __init__(self, plan: WindowPlan, isa: Isa, *, fusing: bool) -> None:
        self.plan, self.isa, self.fusing = plan, isa, fusing
        self.mixes = best_mixes(plan, isa)
        self.loadings = loadings(isa)
        self._mixing = least_price(Program("", sum(self.mixes, ()) if fusing else ()), isa, plan.signal)

    def least(self, program: Program) -> Price:
        """What it would cost with its loads at their quickest and registers to spare."""
        cycles, size = least_price(program, self.isa, self.plan.signal)
        return Price(cycles + self._mixing.cycles, size + self._mixing.size)

    def tuned(self, program: Program, loadings: Sequence[Loading]) -> list[Priced]:
        """With each of these ways to load."""
        signal = self.plan.signal
        if self.fusing:
            program = fused(program, self.plan.linears, self.mixes)
        if self.isa is Isa.HELIUM:
            return [Priced(price(program, self.isa, signal), program)][: len(loadings)]
        if self.isa is not Isa.BASELINE:
            variants = grouped_loads(with_literals(program), self.isa, [loading.reach for loading in loadings])
            return [Priced(price(variant, self.isa, signal), variant) for variant in variants]
        variants = [
            with_load_multiples(program, signal.c_type, reach, joining=joining) for reach, joining in loadings
        ]
        return [Priced(price(variant, self.isa, signal), variant) for variant in dict.fromkeys(variants)]

    def finished(self, program: Program) -> Program:
        if (
            self.isa is Isa.BASELINE
            and self.fusing
            and max(Pressure(program, self.isa).top) >= REGISTERS[self.isa]
        ):
            return program if shuffles(program).cold[_SUMS_BESIDE_RESULT:] else with_result_aside(program)
        return program


def choose(tuner: Tuner, optimize: str, source: Source) -> tuple[Priced, Program | None]:
    """The best program. If Armv6-M can run it only on aligned samples, there is a fallback for the others."""
    plan, isa = tuner.plan, tuner.isa
    programs = [Priced(tuner.least(program), program) for program in candidates(plan, isa, optimize, source)]
    tuned: dict[int, Priced] = {}

    def leaders(entrants: Iterable[int], rank: Callable[[Priced], float]) -> list[int]:
        """The best, and one close behind. Tuning stops where even the least price is too high."""
        ranks: dict[int, float] = {}
        for place in sorted(entrants, key=lambda place: rank(programs[place])):
            if ranks and rank(programs[place]) > min(ranks.values()):
                break
            if place not in tuned:
                (tuned[place],) = tuner.tuned(programs[place].program, tuner.loadings[:1])
            ranks[place] = rank(tuned[place])
        order = sorted(ranks, key=lambda place: (ranks[place], place))
        return [place for place in order[:_FINALISTS] if ranks[place] <= _CLOSE * ranks[order[0]]]

    fallback = None
    if isa is Isa.BASELINE and not source.wraps:
        anywhere = (place for place, (_, program) in enumerate(programs) if not needs_alignment(program))
        smallest = leaders(anywhere, lambda priced: _fallback_score(priced.cost, optimize))[0]
        fallback = tuned[smallest]

    def rank(priced: Priced) -> float:
        cost = priced.cost
        if fallback and needs_alignment(priced.program):
            cost = Price(cost.cycles + 3, cost.size + fallback.cost.size)
        if isa is Isa.DSP and optimize == "speed" and not source.wraps:
            cost = Price(cost.cycles + _CYCLES_AN_UNCACHED_BYTE * max(0, cost.size - _CACHE_BYTES), cost.size)
        return (_fallback_score if source.wraps else score)(cost, optimize)

    finalists = leaders(range(len(programs)), rank)
    variants = [
        variant for place in finalists for variant in tuner.tuned(programs[place].program, tuner.loadings[1:])
    ]
    cost, best = min([tuned[finalists[0]], *variants], key=rank)
    unaligned = tuner.finished(fallback.program) if fallback and needs_alignment(best) else None
    return Priced(cost, tuner.finished(best)), unaligned


def needs_alignment(program: Program) -> bool:
    loads = (op for op in flattened(program.ops) if isinstance(op, Load | LoadMultiple))
    return any(load.form is Loaded.PAIR and load.cursor != WORDS for load in loads)


def candidates(plan: WindowPlan, isa: Isa, optimize: str, source: Source) -> Iterator[Program]:
    """Every schedule worth pricing that the interval checker accepts."""
    if not source.wraps:
        yield from _over_array(plan, isa, optimize, source)
        return
    for program in _over_array(replace(plan, stride=source.stride), isa, optimize, source):
        with suppress(UnfitError):
            yield over_ring(program, source.stride, source)
    yield plain_loop(plan, isa, source, optimize)


def _over_array(plan: WindowPlan, isa: Isa, optimize: str, source: Source) -> Iterator[Program]:
    if isa is Isa.HELIUM:
        yield from vector_programs(plan, optimize, source)
        return
    yield from running_programs(plan, isa, optimize, source)
    is_short = plan.length <= _SHORT and plan.length * len(plan.sums) <= 2 * STRAIGHT_OPERATIONS
    if is_short and not source.wraps and suits_products(plan) and not any(total.wide for total in plan.sums):
        yield from straight_programs(plan, isa)
    yield from dots_programs(plan, isa, optimize, source)


def plain_loop(plan: WindowPlan, isa: Isa | None, source: Source, optimize: str) -> Program:
    """One sample at a time, which suits every plan."""
    plan = replace(plan, stride=1 if source.wraps else source.stride)
    program = plain_dots(plan, isa) if plan.degree is None else running_sums(plan, isa, Running(Packing.SINGLE, 1))
    if isa is None and plan.degree and source.wraps:
        program = program._replace(
            method=f"Running sums, with these weights: {described(plan.degree, plan.length)}."
        )
    if source.wraps:
        program = over_ring(program, 1, source)
    # Portable code is also there to be read, and without barriers many sums at once would spill.
    sums = 2 * len(plan.sums) if plan.degree is None else plan.degree + 1
    is_worth_it = isa or (plan.length * sums > _FEW_OPERATIONS and sums <= _FEW_SUMS)
    return unrolled(program) if optimize == "speed" and source.wraps and is_worth_it else program
