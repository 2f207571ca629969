"""Lists the schedules that a plan's structure allows, and picks one for each instruction set by price."""

from collections.abc import Iterator
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.window.plan import Plan
from mcufit.window.schedule.dots.choices import dots_programs, portable_dots, suits_products
from mcufit.window.schedule.mix_choices import best_mixes
from mcufit.window.schedule.networks.straight import straight_programs
from mcufit.window.schedule.ops import WORDS, Burst, Form, Load, Op, Program, flattened
from mcufit.window.schedule.reader import STRAIGHT_OPERATIONS
from mcufit.window.schedule.running.choices import running_programs
from mcufit.window.schedule.running.sums import Packing, Running, running_sums
from mcufit.window.schedule.tuning.bursts import Loading, loadings, with_bursts
from mcufit.window.schedule.tuning.constants import with_literals
from mcufit.window.schedule.tuning.cost import Price, price
from mcufit.window.schedule.tuning.fusing import fused, with_result_aside
from mcufit.window.schedule.tuning.grouping import with_grouped_loads
from mcufit.window.schedule.tuning.registers import REGISTERS, Pressure
from mcufit.window.schedule.tuning.shuffles import shuffles

_SUMS_BESIDE_RESULT = 5  # with more in Armv6-M's high registers, the pointer to the result goes to the stack
_FINALISTS = 2
_SHORT = 128  # samples, for a network


class Schedule(NamedTuple):
    """One path's code. `unaligned` serves the buffers from which Armv6-M cannot load words."""

    isa: Isa | None
    sums: Program
    mixes: tuple[tuple[Op, ...], ...]
    unaligned: Program | None = None
    fused: bool = False


class Priced(NamedTuple):
    cost: Price
    program: Program


def score(cost: Price, optimize: str) -> float:
    """Lower is better. A tenth fewer cycles is worth two kilobytes in fast code, and a tenth more in small."""
    if optimize == "size":
        return float((cost.size + 60) * (cost.cycles + 30))
    return float((cost.cycles + 30) * (cost.size + 9000) ** 0.5)


class Tuner:
    """Takes a plan's schedules the rest of the way to one instruction set.

    With `fusing` they fill the result, and otherwise the sums.
    """

    def __init__(self, plan: Plan, isa: Isa, *, fusing: bool) -> None:
        self.plan, self.isa, self.fusing = plan, isa, fusing
        self.mixes = best_mixes(plan, isa)
        self.loadings = loadings(isa)

    def tuned(self, program: Program, loading: Loading) -> Priced:
        if self.fusing:
            program = fused(program, self.plan.linears, self.mixes)
        if self.isa is Isa.BASELINE:
            program = with_bursts(program, self.plan.signal.c_type, loading.reach, joining=loading.joining)
            full = self.fusing and max(Pressure(program, self.isa).top) >= REGISTERS[self.isa]
            if full and not shuffles(program).cold[_SUMS_BESIDE_RESULT:]:
                program = with_result_aside(program)
        else:
            program = with_grouped_loads(with_literals(program), self.isa, loading.reach)
        return Priced(price(program, self.isa, self.plan.signal), program)


def choose(plan: Plan, isa: Isa | None, optimize: str, fusing: bool) -> Schedule:
    if isa is None:
        return Schedule(None, _portable(plan), best_mixes(plan, None))
    tuner = Tuner(plan, isa, fusing=fusing)
    usual, *others = tuner.loadings
    programs = [(tuner.tuned(program, usual), program) for program in candidates(plan, isa, optimize)]
    spare = None
    if isa is Isa.BASELINE:
        anywhere = (priced for priced, _ in programs if not needs_alignment(priced.program))
        spare = min(anywhere, key=lambda priced: score(priced.cost, "size"))

    def rank(priced: Priced) -> float:
        cost = priced.cost
        if spare and needs_alignment(priced.program):
            cost = Price(cost.cycles + 3, cost.size + spare.cost.size)
        return score(cost, optimize)

    finalists = sorted(programs, key=lambda item: rank(item[0]))[:_FINALISTS]
    variants = [tuner.tuned(program, loading) for _, program in finalists for loading in others]
    best = min([finalists[0][0], *variants], key=rank).program
    return Schedule(isa, best, tuner.mixes, spare.program if spare and needs_alignment(best) else None, fusing)


def needs_alignment(program: Program) -> bool:
    loads = (op for op in flattened(program.ops) if isinstance(op, Load | Burst))
    return any(load.form is Form.PAIR and load.cursor != WORDS for load in loads)


def candidates(plan: Plan, isa: Isa, optimize: str) -> Iterator[Program]:
    """Every schedule worth pricing that the interval checker accepts."""
    yield from running_programs(plan, isa, optimize)
    is_short = plan.length <= _SHORT and plan.length * len(plan.sums) <= 2 * STRAIGHT_OPERATIONS
    if is_short and suits_products(plan) and not any(total.wide for total in plan.sums):
        yield from straight_programs(plan, isa)
    yield from dots_programs(plan, isa, optimize)


def _portable(plan: Plan) -> Program:
    if plan.degree is not None:
        return running_sums(plan, None, Running(Packing.SINGLE, 1))
    return portable_dots(plan)
