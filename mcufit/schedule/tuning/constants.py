"""Constants take cycles too: one that several multiplies need is made once, and long ones join other loads."""

from collections import defaultdict
from itertools import count

from mcufit.cores import Isa
from mcufit.exact.types import INT32, UINT32
from mcufit.ir.builder import is_power_of_two
from mcufit.ir.ops import Add, Load, Loaded, Op, Operand, Program, Set

# How many operations a constant may wait in its register.
_PATIENCE = {Isa.BASELINE: 8, Isa.MAINLINE: 24, Isa.DSP: 24}


def with_literals(program: Program) -> Program:
    """Outside loops, what Armv7-M has to load from its literal pool becomes a load, which can then be grouped."""
    ops: list[Op] = []
    numbers = count()

    def loaded(value: int, is_pair: bool = False) -> str:
        ops.append(Load(name := f"constant{next(numbers)}", "", INT32.wrap(value), Loaded.LITERAL, is_pair))
        return name

    for op in program.ops:
        if type(op) is Set and not op.wide and _is_long(op.value):
            ops.append(Add(op.target, 0, 1, Operand(loaded(op.value, op.is_pair))))
            continue
        if type(op) is Add and type(op.base) is int and not op.wide and _is_long(abs(op.base)):
            op = op._replace(base=Operand(loaded(op.base)))
        if type(op) is Add and type(op.factor) is int and not is_power_of_two(op.factor):
            # Among many long products, GCC turns factors that it can see into chains of 64-bit shifts.
            is_word = not op.wide or (op.source.signed and not (op.source.wide or op.base) and op.factor > 0)
            if is_word and _is_long(abs(op.factor) if op.base and not op.wide else op.factor):
                op = op._replace(factor=loaded(op.factor))
        ops.append(op)
    return program._replace(ops=tuple(ops))


def _is_long(value: int) -> bool:
    """Whether no single MOV, MVN or MOVW makes it."""
    word = UINT32.wrap(value)
    for bits in (word, word ^ UINT32.high):
        repeats = (bits & 0xFF) * 0x00010001, (bits & 0xFF00) * 0x00010001, (bits & 0xFF) * 0x01010101
        if bits in repeats or bits // (bits & -bits) <= 0xFF:
            return False
    return word > 0xFFFF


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
