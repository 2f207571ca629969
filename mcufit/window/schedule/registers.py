"""How many registers a program needs, and grouping its loads as far as the rest allow."""

from collections.abc import Mapping, Sequence
from itertools import takewhile

from mcufit.cores import Isa
from mcufit.fixed.types import IntType
from mcufit.window.schedule.ops import Add, Burst, Dual, Form, Load, Loop, Op, Point, Program, Set, Store, effects

REGISTERS = {Isa.BASELINE: 7, Isa.MAINLINE: 13, Isa.DSP: 13}
"""That can hold values while the result's address waits in another."""

LONGEST_BURST = 4
_LOOK_AHEAD = 64
_PARKING_DISTANCE = 14

Uses = Mapping[str, int]
"""Live variables, each with the number of operations until it is next read."""


def pressures(ops: Sequence[Op], isa: Isa, after: Uses) -> tuple[list[int], Uses]:
    """The registers in use at each operation (for a loop, at its busiest), and what is live before the first.

    On Armv6-M, a value that will not be read for a while waits in a high register, and is not counted.
    """
    reach = _PARKING_DISTANCE if isa is Isa.BASELINE else len(ops) + max(after.values(), default=0)
    wide = {op.target for op in ops if isinstance(op, Add | Set | Dual) and op.wide}
    next_read = {name: len(ops) + distance for name, distance in after.items()}

    def in_use(place: int) -> int:
        if isa is Isa.BASELINE or wide:
            return sum(1 + (name in wide) for name, read in next_read.items() if read - place <= reach)
        return len(next_read)

    counts = [0] * len(ops)
    busy = in_use(len(ops))
    for place in reversed(range(len(ops))):
        op = ops[place]
        if isinstance(op, Loop):
            around = around_loop(op, isa, {name: read - place for name, read in next_read.items()})
            counts[place] = max(pressures(op.body, isa, around)[0])
            next_read = {name: place + distance for name, distance in around.items() if name != "rounds"}
            busy = in_use(place)
            continue
        written, read = effects(op)
        for name in written:
            next_read.pop(name, None)
        for name in read:
            next_read[name] = place
        needs_constant = type(op) is Add and type(op.factor) is int and abs(op.factor).bit_count() > 1
        counts[place], busy = busy, in_use(place)
        counts[place] = max(counts[place], busy + needs_constant)
    return counts, next_read


def around_loop(loop: Loop, isa: Isa, after: Uses) -> Uses:
    """What is live at the end of a round, given what is live after the loop."""
    later = dict.fromkeys(after, 2 * _PARKING_DISTANCE)
    return {**pressures(loop.body, isa, later)[1], "rounds": 0}


def is_crowded(program: Program) -> bool:
    """Whether Armv6-M's low registers cannot hold the sums that are in use."""
    loads = (Load, Burst)
    counts = zip(program.ops, pressures(program.ops, Isa.BASELINE, {})[0], strict=True)
    return any(count > REGISTERS[Isa.BASELINE] for op, count in counts if isinstance(op, (*loads, Loop)))


def with_grouped_loads(program: Program, isa: Isa, sample: IntType, spare_registers: int) -> Program:
    """Neighbouring loads overlap on Armv7-M, and make one LDM on Armv6-M."""
    sizes = {
        Form.SAMPLE: sample.size,
        Form.PAIR: 4,
        Form.WEIGHT: program.table_type.size if program.table_type else 0,
    }
    words = {form for form, size in sizes.items() if size == 4}
    budget = min(REGISTERS[isa], max(pressures(program.ops, isa, {})[0]) + spare_registers)
    if program.table_type:
        words &= {Form.WEIGHT}  # LDM's registers are fixed, and only one stream can have them
    grouper = _Grouper(isa, words, budget)
    return program._replace(ops=grouper.group(program.ops, {}))


class _Grouper:
    def __init__(self, isa: Isa, burst_forms: set[Form], budget: int) -> None:
        self.isa, self.burst_forms, self.budget = isa, burst_forms, budget
        self.moved: dict[str, int] = {}  # how far bursts have taken each cursor beyond where offsets assume it

    def group(self, ops: Sequence[Op], after: Uses) -> tuple[Op, ...]:
        counts = pressures(ops, self.isa, after)[0]
        hoisted: set[int] = set()
        grouped: list[Op] = []
        for place, op in enumerate(ops):
            if place in hoisted:
                continue
            if isinstance(op, Loop):
                grouped.append(
                    self._loop(op, around_loop(op, self.isa, pressures(ops[place + 1 :], self.isa, after)[1]))
                )
            elif isinstance(op, Load):
                grouped += self._loads(ops, place, counts, hoisted)
            else:
                if isinstance(op, Point):
                    self.moved[op.cursor] = 0
                grouped.append(op)
        return tuple(grouped)

    def _loop(self, loop: Loop, live: Uses) -> Loop:
        before = dict(self.moved)
        body = self.group(loop.body, live)
        steps = tuple((cursor, step - self.moved[cursor] + before[cursor]) for cursor, step in loop.steps)
        self.moved = before
        return Loop(loop.times, body, steps)

    def _loads(self, ops: Sequence[Op], place: int, counts: list[int], hoisted: set[int]) -> list[Op]:
        """The load at this place, with as many later ones as there are registers for."""
        first = ops[place]
        assert isinstance(first, Load)
        loads, bursting = [first], self.isa is Isa.BASELINE
        stride = 2 if first.form is Form.PAIR else 1
        if not bursting or (first.form in self.burst_forms and first.offset == self.moved[first.cursor]):
            ahead = takewhile(
                lambda op: type(op) not in (Loop, Point, Store), ops[place + 1 : place + _LOOK_AHEAD]
            )
            for later, op in enumerate(ahead, place + 1):
                if bursting and first.form is Form.WEIGHT and type(op) is Add and type(op.factor) is not str:
                    break  # the next sample's weights would wait in registers that it needs
                if type(op) is not Load or later in hoisted:
                    continue
                follows = (
                    op.cursor == first.cursor
                    and op.form is first.form
                    and op.offset == first.offset + stride * len(loads)
                )
                if bursting and not (follows and len(loads) < LONGEST_BURST):
                    break
                if max(counts[place:later]) >= self.budget + (bursting and first.form is Form.WEIGHT):
                    break
                counts[place:later] = [count + 1 for count in counts[place:later]]
                hoisted.add(later)
                loads.append(op)
            if bursting and self._stays_ahead(ops, place, first, hoisted):
                self.moved[first.cursor] += stride * len(loads)
                return [Burst(tuple(load.target for load in loads), first.cursor, first.form)]
        return [load._replace(offset=load.offset - self.moved[load.cursor]) for load in loads]

    def _stays_ahead(self, ops: Sequence[Op], place: int, first: Load, hoisted: set[int]) -> bool:
        """Whether the next load is further on: Armv6-M has no negative offsets."""
        later = (op for k, op in enumerate(ops[place + 1 : place + _LOOK_AHEAD], place + 1) if k not in hoisted)
        following = next((op for op in later if type(op) is Load and op.cursor == first.cursor), None)
        return following is None or following.offset > first.offset
