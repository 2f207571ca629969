"""Brings loads together as far as registers allow: they overlap on Armv7-M, and make one LDM on Armv6-M."""

from collections.abc import Callable, Sequence

from mcufit.cores import Isa
from mcufit.window.schedule.ops import Load, Loop, Op, Point, Program
from mcufit.window.schedule.registers import REGISTERS, Pressure

_LOOK_AHEAD = 64

Follows = Callable[[Sequence[Load], Load], bool]
"""Whether a load gains from coming straight after these."""


def with_grouped_loads(
    program: Program, isa: Isa, spare_registers: int, follows: Follows = lambda _group, _load: True
) -> Program:
    """The program, using up to that many more registers for loaded values."""
    pressure = Pressure(program, isa)
    budget = min(REGISTERS[isa], max(pressure.top) + spare_registers)
    ops = [
        op._replace(body=_grouped(op.body, pressure.bodies[place], budget, follows)) if type(op) is Loop else op
        for place, op in enumerate(program.ops)
    ]
    return program._replace(ops=_grouped(ops, pressure.top, budget, follows))


def _grouped(ops: Sequence[Op], counts: list[int], budget: int, follows: Follows) -> tuple[Op, ...]:
    hoisted: set[int] = set()
    grouped: list[Op] = []
    for place, op in enumerate(ops):
        if type(op) is not Load:
            grouped.append(op)
        elif place not in hoisted:
            group = [op]
            for later in range(place + 1, min(len(ops), place + _LOOK_AHEAD)):
                other = ops[later]
                if type(other) in (Loop, Point):
                    break
                if type(other) is Load and later not in hoisted:
                    if not follows(group, other) or max(counts[place:later]) >= budget:
                        break
                    counts[place:later] = [count + 1 for count in counts[place:later]]
                    hoisted.add(later)
                    group.append(other)
            grouped += group
    return tuple(grouped)
