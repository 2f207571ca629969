"""Brings loads together as far as registers allow: they overlap on Armv7-M, and make one LDM on Armv6-M."""

from collections.abc import Sequence

from mcufit.cores import Isa
from mcufit.fixed.types import IntType
from mcufit.window.schedule.ops import WORDS, Add, Burst, Form, Load, Loop, Op, Point, Program, Refuse, Store
from mcufit.window.schedule.registers import REGISTERS, Pressure

LONGEST_BURST = 3
_LOOK_AHEAD = 64


def with_grouped_loads(program: Program, isa: Isa, sample: IntType, spare_registers: int) -> Program:
    """The program, using up to that many more registers for loaded values."""
    grouper = _Grouper(program, isa, sample, spare_registers)
    return program._replace(ops=grouper.group(program.ops, grouper.pressure.top))


class _Grouper:
    def __init__(self, program: Program, isa: Isa, sample: IntType, spare_registers: int) -> None:
        self.pressure = Pressure(program, isa)
        self.budget = min(REGISTERS[isa], max(self.pressure.top) + spare_registers)
        self.bursting = isa is Isa.BASELINE
        # LDM's registers are fixed, so only one stream of words can have them.
        if program.table_type:
            self.burst_form = Form.WEIGHT if program.table_type.bits == 32 else None
        else:
            self.burst_form = Form.SAMPLE if sample.bits == 32 else Form.PAIR
        self.moved: dict[str, int] = {}  # how far bursts have taken each cursor beyond where offsets assume it

    def group(self, ops: Sequence[Op], counts: list[int]) -> tuple[Op, ...]:
        hoisted: set[int] = set()
        grouped: list[Op] = []
        for place, op in enumerate(ops):
            if type(op) is Loop:
                before = dict(self.moved)
                body = self.group(op.body, self.pressure.bodies[place])
                steps = tuple((cursor, step - self.moved[cursor] + before[cursor]) for cursor, step in op.steps)
                self.moved = before
                grouped.append(Loop(op.times, body, steps))
            elif type(op) is not Load:
                if type(op) is Point:
                    self.moved[op.cursor] = 0
                grouped.append(op)
            elif place not in hoisted:
                grouped += self._loads(op, ops, place, counts, hoisted)
        return tuple(grouped)

    def _loads(self, first: Load, ops: Sequence[Op], place: int, counts: list[int], hoisted: set[int]) -> list[Op]:
        """The load at this place, with as many later ones as there are registers for."""
        streaming = first.form is self.burst_form or first.cursor == WORDS
        bursts = self.bursting and streaming and first.offset == self.moved[first.cursor]
        weights_burst = bursts and first.form is Form.WEIGHT
        stride = 2 if first.form is Form.PAIR else 1
        loads = [first]
        for later in range(place + 1, min(len(ops), place + _LOOK_AHEAD) if bursts or not self.bursting else 0):
            op = ops[later]
            # One sample's weights come together; the next one's would wait in registers that it needs.
            if type(op) in (Loop, Point, Refuse, Store) or (
                weights_burst and type(op) is Add and type(op.factor) is int
            ):
                break
            if type(op) is not Load or later in hoisted:
                continue
            follows = op[1:] == (first.cursor, first.offset + stride * len(loads), first.form)
            if bursts and not (follows and len(loads) < LONGEST_BURST):
                break
            if max(counts[place:later]) >= self.budget + weights_burst:
                break
            counts[place:later] = [count + 1 for count in counts[place:later]]
            hoisted.add(later)
            loads.append(op)
        if bursts:
            self.moved[first.cursor] += stride * len(loads)
            return [Burst(tuple(load.target for load in loads), first.cursor, first.form)]
        return [load._replace(offset=load.offset - self.moved[load.cursor]) for load in loads]
