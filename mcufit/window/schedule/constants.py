"""A constant that several multiplies need in quick succession is made once."""

from collections import defaultdict

from mcufit.cores import Isa
from mcufit.window.schedule.builder import is_power_of_two
from mcufit.window.schedule.ops import Add, Op, Program, Set

# How many operations a constant may wait in its register.
_PATIENCE = {Isa.BASELINE: 3, Isa.MAINLINE: 10, Isa.DSP: 10}


def with_shared_constants(program: Program, isa: Isa) -> Program:
    runs: dict[int, list[list[int]]] = defaultdict(list)
    for place, op in enumerate(program.ops):
        if type(op) is Add and type(op.factor) is int and not op.wide and not is_power_of_two(op.factor):
            size = abs(op.factor) if op.base else op.factor  # with no base, nothing is there to subtract from
            if not runs[size] or place - runs[size][-1][-1] > _PATIENCE[isa]:
                runs[size].append([])
            runs[size][-1].append(place)
    replaced: dict[int, list[Op]] = {}
    for size, run in ((weight, run) for weight in runs for run in runs[weight] if len(run) > 1):
        name = f"weight_{size}".replace("-", "minus")
        for place in run:
            op = program.ops[place]
            assert type(op) is Add
            replaced[place] = [op._replace(factor=name, subtract=op.factor != size)]
        replaced[run[0]].insert(0, Set(name, size))
    ops = (new for place, op in enumerate(program.ops) for new in replaced.get(place, (op,)))
    return program._replace(ops=tuple(ops))
