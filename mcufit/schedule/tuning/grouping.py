"""Brings loads together as far as registers allow: they overlap on Armv7-M, and make one LDM on Armv6-M."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain, pairwise

from mcufit.cores import Isa
from mcufit.ir.ops import Load, Loop, Op, Point, Program, RangeCheck
from mcufit.schedule.tuning.registers import REGISTERS, Pressure

EVERY_REGISTER = 14
"""Even the one that points to the result, which then waits on the stack."""
_LOOK_AHEAD = 64

Follows = Callable[[Sequence[Load], Load], bool]
"""Whether a load gains from coming straight after these."""


def grouped_loads(
    program: Program, isa: Isa, spare_registers: Sequence[int], follows: Follows = lambda _group, _load: True
) -> list[Program]:
    """The different programs that come of using up to so many more registers for loaded values."""
    pressure = Pressure(program, isa)
    peak = max(pressure.top)
    variants = []
    for budget in dict.fromkeys(
        min(REGISTERS[isa] + (spare == EVERY_REGISTER), peak + spare) for spare in spare_registers
    ):
        ops = [
            op._replace(body=_grouped(op.body, pressure.bodies[place], budget, follows, isa is not Isa.BASELINE))
            if type(op) is Loop
            else op
            for place, op in enumerate(program.ops)
        ]
        variants.append(_grouped(ops, pressure.top, budget, follows, isa is not Isa.BASELINE))
    return [program._replace(ops=grouped) for grouped in dict.fromkeys(variants)]


def _checks_its_load(op: Op, previous: Op) -> bool:
    return type(op) is RangeCheck and op.steps == 1 and type(previous) is Load


def _grouped(
    ops: Sequence[Op], counts: Sequence[int], budget: int, follows: Follows, with_checks: bool
) -> tuple[Op, ...]:
    places = [place for place, op in enumerate(ops) if type(op) is Load]
    loads = [op for op in ops if type(op) is Load]
    # The registers in use between each load and the next.
    between = [
        budget if any(type(op) in (Loop, Point) for op in ops[place:later]) else max(counts[place:later])
        for place, later in pairwise(places)
    ]

    @cache
    def reach(first: int) -> int:
        """The load after the longest group that can start with this one."""
        most = 0
        for stop in range(first + 1, len(loads)):
            most = max(most, between[stop - 1]) + 1
            near = places[stop] - places[first] < _LOOK_AHEAD
            if most > budget or not (near and follows(loads[first:stop], loads[stop])):
                return stop
        return len(loads)

    # A check of one instruction goes with its load, so that the C can say all of a group's at once.
    checks = {k - 1: op for k, op in enumerate(ops) if with_checks and _checks_its_load(op, ops[k - 1])}
    groups: dict[int, Sequence[Op]] = {}
    first = 0
    while first < len(loads):
        # A shorter group is better if the next then starts where more registers are free.
        stop = max(range(reach(first), first, -1), key=reach)
        groups[places[first]] = [*loads[first:stop], *(checks[k] for k in places[first:stop] if k in checks)]
        first = stop
    kept = (groups.get(k, ()) if type(op) is Load or k - 1 in checks else (op,) for k, op in enumerate(ops))
    return tuple(chain.from_iterable(kept))
