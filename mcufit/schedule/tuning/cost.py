"""The cost model: the cycles and bytes that a program should take. It only has to rank programs."""

from collections.abc import Sequence
from typing import NamedTuple

from mcufit.cores import TIMINGS, Isa
from mcufit.exact.types import INT16, INT32, UINT32
from mcufit.ir.builder import is_power_of_two
from mcufit.ir.ops import (
    RING,
    SAMPLES,
    Add,
    Dual,
    Fetch,
    Limit,
    Load,
    Loaded,
    LoadMultiple,
    Loop,
    Note,
    Op,
    Operand,
    Point,
    Program,
    RangeCheck,
    Set,
    Store,
    Swap,
    effects,
)
from mcufit.schedule.tuning.registers import REGISTERS, Pressure
from mcufit.schedule.tuning.shuffles import shuffles, spills
from mcufit.spec.channel import Channel


class Price(NamedTuple):
    cycles: float
    size: float


_INSTRUCTION_BYTES = {Isa.BASELINE: 2, Isa.MAINLINE: 3.2, Isa.DSP: 3.4, Isa.HELIUM: 3.8}
_GATHER = 4  # two instructions, but it takes a beat for each lane: fold only where that clearly pays
_SEEK = 20  # instructions to find a run of a ring
_SEAM = 50  # and to copy the samples about its end
_FREE_REGISTERS = 3
_UNKNOWN_HALVES = 8  # cycles that a long multiply takes more on Armv6-M if neither side is a constant
_STACKED_RESULT = 6  # cycles to keep the pointer to the result on the stack


def price(program: Program, isa: Isa, signal: Channel) -> Price:
    cycles, instructions = _Pricer(isa, signal, program).run(program.ops)
    if isa is Isa.BASELINE:
        moves = shuffles(program)
        cycles, instructions = cycles + moves.cycles, instructions + moves.instructions
    else:
        pressure = Pressure(program, isa)
        peak = max(pressure.top)
        cycles += 2 * max(0, min(peak, REGISTERS[isa]) - _FREE_REGISTERS)
        if pressure.parking or peak > REGISTERS[isa] + 1:
            spilled = spills(program, isa)
            cycles, instructions = cycles + spilled[0], instructions + spilled[1]
        cycles += _STACKED_RESULT * (peak > REGISTERS[isa])
    return _with_data(program, isa, cycles, instructions)


def least_price(program: Program, isa: Isa, signal: Channel) -> Price:
    """Before tuning, and hardly ever more than after it: every load as if in a group, and no register saved."""
    cycles, instructions = _Pricer(isa, signal, program, grouped=True).run(program.ops)
    return _with_data(program, isa, cycles, instructions)


def _with_data(program: Program, isa: Isa, cycles: float, instructions: float) -> Price:
    """With its table, and its copy of the samples about a ring's end."""
    table = len(program.table) * program.table_type.size if program.table_type else 0
    instructions += _SEAM * bool(program.seam)
    return Price(
        cycles + (_SEAM + 4 * TIMINGS[isa].store * program.seam) * bool(program.seam),
        instructions * _INSTRUCTION_BYTES[isa] + table,
    )


def add_price(op: Add, isa: Isa) -> tuple[float, float]:
    """Its cycles and instructions."""
    return _AddPricer(isa).add(op)


def _merges(op: Op, following: Sequence[Op]) -> bool:
    """Whether it is a shift or a rotation that Armv7-M does within the next instruction."""
    if type(op) is Swap:
        return any(type(add) is Add and op.target in effects(add)[1] and add.factor == 1 for add in following)
    if type(op) is not Add or op.base or op.wide or op.source != Operand(op.source.name):
        return False
    shifts = type(op.factor) is int and op.factor > 1 and is_power_of_two(op.factor)
    adds = (add for add in following if type(add) is Add and add.source == Operand(add.source.name))
    return shifts and any(add.base == Operand(op.target) and add.factor in (1, -1) for add in adds)


class _AddPricer:
    def __init__(self, isa: Isa) -> None:
        self.isa, self.timing, self.thumb1 = isa, TIMINGS[isa], isa is Isa.BASELINE

    def _constant(self, value: int) -> tuple[float, float]:
        if 0 <= value < (256 if self.thumb1 else 1 << 16):
            return 1, 1
        return 2, 3 if self.thumb1 else 2

    def _field(self, operand: Operand) -> int:
        if operand.wide and operand.shift % 32:
            return (3 if self.thumb1 else 2) if operand.shift < 32 else 1
        return (operand.shift % 32 != 0) + (operand.width is not None)

    def add(self, op: Add) -> tuple[float, float]:
        if op.wide:
            return self._wide_add(op)
        cycles = size = float(self._field(op.source))
        if isinstance(op.base, Operand):
            steps = self._field(op.base) * (op.factor != 1 << 16)  # a load of half a word leaves the rest zero
            cycles, size = cycles + steps, size + steps
        elif op.base:
            more = self._constant(abs(op.base))
            cycles, size = cycles + more[0] - (abs(op.base) < 256), size + more[1]
        if isinstance(op.factor, int) and is_power_of_two(op.factor):
            adds = bool(op.base) or op.factor < 0
            shifts = abs(op.factor) > 1
            free_shift = not self.thumb1 and adds and (shifts or (op.source.shift and not op.source.wide))
            free_lane = self.isa is Isa.DSP and op.factor == 1 and op.base and op.source[1:3] == (0, 16)
            count = adds + shifts - bool(free_shift or free_lane)
            return cycles + count, size + count
        if isinstance(op.factor, int):
            more = self._constant(op.factor if self.thumb1 and not op.base else abs(op.factor))
            cycles, size = cycles + more[0], size + more[1]
        return cycles + (self.timing.multiply_accumulate if op.base else 1), size + (
            2 if self.thumb1 and op.base else 1.2
        )

    def _wide_add(self, op: Add) -> tuple[float, float]:
        if op.factor == 1 << 32 and isinstance(op.base, Operand) and not (op.base.wide or op.base.signed):
            return 0, 0  # it only joins two words
        count = float(self._field(op.source)) + (2 if isinstance(op.base, int) and op.base else 0)
        if isinstance(op.base, Operand) and (op.base.shift or not op.base.wide):
            count += 1 + self._field(op.base)
        if isinstance(op.factor, int) and is_power_of_two(op.factor):
            count += 2 * bool(op.base) + (self.thumb1 and not op.source.wide)
            count += (abs(op.factor) > 1) * (3 if self.thumb1 else 2)
            return count, count
        if isinstance(op.factor, int):
            count += 2 if self.thumb1 else self._constant(abs(op.factor))[0]
        if op.source.wide or not (op.source.signed or (isinstance(op.factor, int) and UINT32.holds(0, op.factor))):
            count += 3 + 2 * bool(op.base) + 2 * (isinstance(op.factor, int) and not INT32.holds(0, op.factor))
        count += _UNKNOWN_HALVES * (self.thumb1 and isinstance(op.factor, str))
        multiply = self.timing.long_multiply_accumulate
        return count + multiply, count + (multiply if self.thumb1 else 1)


class _Pricer(_AddPricer):
    def __init__(self, isa: Isa, signal: Channel, program: Program, *, grouped: bool = False) -> None:
        super().__init__(isa)
        self.signal, self.grouped = signal, grouped
        self.short_weights = program.table_type is INT16

    def run(self, ops: Sequence[Op]) -> tuple[float, float]:
        """Cycles, and instructions of code."""
        cycles = size = 0.0
        after_load = False
        for place, op in enumerate(ops):
            if type(op) is Loop:
                body_cycles, body_size = self.run(op.body)
                steps = sum(step != 0 for _, step in op.steps)
                cycles += op.times * (body_cycles + steps + 2 + self.timing.refill)
                size += body_size + steps + 3 + (self.run((op.rest,))[1] if op.rest else 0)
                continue
            op_cycles, op_size = self._price(op, after_load)
            if not self.thumb1 and _merges(op, ops[place + 1 : place + 2]):
                op_cycles = op_size = 0
            after_load = type(op) is Load
            cycles, size = cycles + op_cycles, size + op_size
        return cycles, size

    def _price(self, op: Op, after_load: bool) -> tuple[float, float]:
        match op:
            case Add():
                return self.add(op)
            case Load():
                return self._load(op, after_load)
            case LoadMultiple():
                steps = sum(
                    bool(add.base) + (add.factor != 1 or add.source != Operand(add.source.name)) for add in op.adds
                )
                return 1 + len(op.targets) + steps, 1 + steps
            case RangeCheck():
                return op.steps, op.steps
            case Set():
                return self._constant(op.value)
            case Store():
                return self._field(op.source), self._field(op.source)
            case Point() if op.array == RING:
                return (
                    (2 * _SEEK, _SEEK / 4)
                    if op.length == op.step == 1
                    else (_SEEK * (3 if op.step else 0.5), _SEEK)
                )
            case Point():
                return (0, 0) if op.array == SAMPLES and not op.position else (2, 2)
            case Limit():
                return 1, 1
            case Fetch() | Note():
                return 0, 0
            case Dual() if op.wide and not op.base:
                return 3, 3
        return 1, 1

    def _load(self, op: Load, after_load: bool) -> tuple[float, float]:
        if op.lanes:
            return (_GATHER, 2) if op.lanes < 0 else (1, 1)
        is_word = op.form is Loaded.PAIR or (
            not self.short_weights if op.form is Loaded.WEIGHT else self.signal.c_type.bits == 32
        )
        if self.thumb1 and self.grouped and is_word:
            return 1.2, 0.2
        if not self.thumb1:
            return (self.timing.load_after_load if after_load or self.grouped else self.timing.load) + (
                op.form is Loaded.PAIR and op.offset % 2
            ), 0.8
        c_type = self.signal.c_type
        short_signed = self.short_weights if op.form is Loaded.WEIGHT else c_type.signed and c_type.bits < 32
        index = 3 if not 0 <= op.offset < 32 else short_signed and op.form is not Loaded.PAIR
        return self.timing.load + index, 1 + index
