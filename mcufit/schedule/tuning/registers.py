"""How many registers a program needs at each operation."""

from collections import Counter
from collections.abc import Mapping, Sequence

from mcufit.cores import Isa
from mcufit.ir.ops import (
    WORDS,
    Add,
    Dual,
    Load,
    Loaded,
    LoadMultiple,
    Loop,
    Op,
    Program,
    RangeCheck,
    Set,
    effects,
    flattened,
)

REGISTERS = {Isa.BASELINE: 8, Isa.MAINLINE: 13, Isa.DSP: 13, Isa.HELIUM: 15}
"""That can hold values: on Armv6-M the low ones, which most instructions need, and on Helium a few vectors too."""

_PARKING_DISTANCE = 14

Uses = Mapping[str, int]
"""Live variables, each with the number of operations until it is next read."""


def is_copy(op: Add) -> bool:
    return (op.base, op.factor) == (0, 1) and not (op.wide or op.source.wide or op.source.shift or op.source.width)


def _busy(program: Program) -> set[str]:
    """The variables that are never parked: a loop, or code that has none, writes them every few samples."""
    busy: set[str] = set()
    for body in (program.ops, *(op.body for op in program.ops if type(op) is Loop)):
        writes = Counter(op.target for op in body if type(op) is Add)
        reads = (op for op in body if type(op) is Load or type(op) is LoadMultiple)
        samples = (op for op in reads if op.form in (Loaded.SAMPLE, Loaded.PAIR) and op.cursor != WORDS)
        loads = sum(len(op.targets) if type(op) is LoadMultiple else 1 for op in samples)
        if body is not program.ops or not any(type(op) is Loop for op in body):
            busy |= {name for name, count in writes.items() if 6 * count >= loads}
    return busy


class Pressure:
    """The registers in use at each of a program's operations: `top`, and for the loop at a place, `bodies[place]`.

    Where there are too few for everything, a value that will not be read for a while is `parking`: it waits
    on the stack or in one of Armv6-M's high registers, and is not counted.
    """

    def __init__(self, program: Program, isa: Isa) -> None:
        self.wide = {op.target for op in flattened(program.ops) if isinstance(op, Add | Set | Dual) and op.wide}
        self.busy = _busy(program) if self.wide or isa is Isa.BASELINE else set()
        self.bodies: dict[int, list[int]] = {}
        self.parking = isa is Isa.BASELINE
        self.top = self._counts(program.ops, {})[0]
        if not self.parking and self.wide and max(self.top) > REGISTERS[isa] + 1:
            self.parking = True
            self.top = self._counts(program.ops, {})[0]

    def _counts(self, ops: Sequence[Op], after: Uses) -> tuple[list[int], Uses]:
        """The count at each operation (for a loop, at its busiest), and what is live before the first."""
        next_read = {name: len(ops) + distance for name, distance in after.items()}
        wide, busy = self.wide, self.busy

        def in_use(place: int) -> int:
            if self.parking:
                soon = place + _PARKING_DISTANCE
                return sum(
                    [1 + (name in wide) for name, read in next_read.items() if read <= soon or name in busy]
                )
            return len(next_read) + (len(wide.intersection(next_read)) if wide else 0)

        counts = [0] * len(ops)
        afterwards = [0] * len(ops)
        before = in_use(len(ops))
        for place in reversed(range(len(ops))):
            op = ops[place]
            if type(op) is Loop:
                around = self._counts(op.body, dict.fromkeys(next_read, 2 * _PARKING_DISTANCE))[1]
                self.bodies[place] = self._counts(op.body, {**around, "rounds": 0})[0]
                counts[place] = max(self.bodies[place])
                next_read = {name: place + distance for name, distance in around.items()}
                before = in_use(place)
                continue
            written, read = effects(op)
            if type(op) is Add and is_copy(op) and op.source.name in next_read and op.target in next_read:
                # A copy takes no register until it, or its source, is next used.
                until = min(next_read[op.source.name], next_read[op.target], len(ops) - 1)
                counts[place + 1 : until + 1] = [count - 1 for count in counts[place + 1 : until + 1]]
                afterwards[place:until] = [count - 1 for count in afterwards[place:until]]
            for name in written:
                next_read.pop(name, None)
            for name in read:
                next_read[name] = place
            scratch = type(op) is Add and type(op.factor) is int and abs(op.factor).bit_count() > 1
            scratch |= type(op) is RangeCheck and op.steps > 1
            behind, before = before, in_use(place)
            counts[place] = before + (len(op.targets) if type(op) is LoadMultiple else scratch)
            afterwards[place] += behind
        return list(map(max, counts, afterwards)), next_read
