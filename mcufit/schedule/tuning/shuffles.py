"""What is lost when more values are live than registers hold; on Armv6-M, than its low registers hold.

This follows GCC: each value has one home for life, and those that are used least often live in high registers,
or on the stack. They are then moved for the instructions that need them in a low register. GCC also moves some
others once few registers are free. The cycles for each are fitted to the simulator's counts.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple, TypeGuard

from mcufit.cores import Isa
from mcufit.ir.builder import is_power_of_two
from mcufit.ir.ops import (
    END,
    Add,
    Load,
    LoadMultiple,
    Loop,
    Op,
    Operand,
    Program,
    RangeCheck,
    Set,
    Store,
    effects,
    flattened,
)
from mcufit.schedule.tuning.registers import REGISTERS

_HIGH_REGISTERS = 6
_UNSAVED_LOW, _UNSAVED_HIGH = 4, 2  # registers that a function need not save
_EASY_FOR_GCC = 6  # values, past which it strains
_COLD_ADDS = 9
_SHORT_ROUND = 24  # operations, in which saving a high register costs more bytes than it spares
_MOVE_CYCLES, _STACK_CYCLES = 0.4, 1.1
_STRAIN_CYCLES, _LOOP_STRAIN_CYCLES = 0.35, 0.2
_SPILL_CYCLES = 1.5  # on Armv7-M, between a load and a store
_RESULT = "result"


class Shuffles(NamedTuple):
    cycles: float
    instructions: float
    cold: tuple[str, ...]  # sums that are best added to in high registers, the busiest first
    crowded: bool  # whether any other sum may end up there too


@dataclass(eq=False)
class _Life:
    """A value, from where it is made to its last use. `uses` and `moves` count every round of a loop."""

    name: str
    first: int
    last: int
    words: int = 1
    uses: int = 0
    moves: int = 0  # the uses that take a low register
    instructions: int = 0


def shuffles(program: Program) -> Shuffles:
    cold = _cold_sums(program)
    lives, scratch = _lives(program, cold)
    low_peak, evicted = _in_low_registers(lives, scratch)
    high_peak, stacked = _evicted(evicted, [0] * len(scratch), _HIGH_REGISTERS, lambda life: life.uses)
    cold = cold if any(life.name in cold for life in evicted) else ()
    cycles = sum(life.words * _MOVE_CYCLES * life.moves for life in evicted if life not in stacked)
    cycles += sum(life.words * _STACK_CYCLES * life.uses for life in stacked) + 2 * bool(stacked)
    cycles += 2 * max(0, low_peak - _UNSAVED_LOW) + 4 * max(0, high_peak - _UNSAVED_HIGH)
    cycles += _strain(program, lives, scratch, cold)
    if evicted:  # the registers that a long LDM ties down are then missed
        cycles += sum(
            times
            for op, times in _executed(program)
            if type(op) is LoadMultiple and op.targets[2:] and not op.adds
        )
    crowded = bool(evicted[2:]) and any(type(op) is Loop for op in program.ops)
    return Shuffles(cycles, sum(life.words * life.instructions for life in evicted), cold, crowded)


def spills(program: Program, isa: Isa) -> tuple[float, float]:
    """The cycles and instructions that Armv7-M takes for the values that it keeps on the stack."""
    lives, scratch = _lives(program, ())
    stacked = _evicted(lives, [0] * len(scratch), REGISTERS[isa] + 1, lambda life: life.uses)[1]
    cycles = sum(life.uses * (_SPILL_CYCLES + life.words - 1) for life in stacked)
    return cycles, sum(life.instructions for life in stacked)


def carried_sums(program: Program) -> set[str]:
    """The sums of those long loops of products in which no other sum starts afresh."""
    found: set[str] = set()
    for loop in (op for op in program.ops if type(op) is Loop and program.table and op.body[_SHORT_ROUND:]):
        sums = {op.target for op in loop.body if _accumulates(op)}
        if not any(type(op) is Add and op.target in sums and not op.base for op in loop.body):
            found |= sums
    return found


def _executed(program: Program) -> Iterator[tuple[Op, int]]:
    """Each operation but the loops, and how often it runs."""
    for outer in program.ops:
        yield from ((op, outer.times) for op in outer.body) if type(outer) is Loop else ((outer, 1),)


def _cold_sums(program: Program) -> tuple[str, ...]:
    """Those that are often added to, but not read for every other load, as the levels of running sums are."""
    adds: Counter[str] = Counter()
    reads: Counter[str] = Counter()
    loads = 0
    pinned = {name for op in flattened(program.ops) if type(op) is LoadMultiple for name in effects(op)[0]}
    for op, times in _executed(program):
        if type(op) is Add:
            adds[op.target] += times * (_accumulates(op) and op.target not in pinned)
            reads[op.source.name] += times
        else:
            loads += times * (len(op.targets) if type(op) is LoadMultiple else type(op) is Load)
    return tuple(name for name, count in adds.most_common() if count >= _COLD_ADDS and 2 * reads[name] < loads)


def _accumulates(op: Op) -> TypeGuard[Add]:
    """Whether it is `sum += term`, which ADD can do in any register."""
    if type(op) is not Add or op.wide or op.subtract or op.base != Operand(op.target):
        return False
    return isinstance(op.factor, str) or op.factor > 0 or not (op.factor > -256 or is_power_of_two(op.factor))


def _strain(program: Program, lives: Sequence[_Life], scratch: Sequence[int], cold: Container[str]) -> float:
    changes = [0] * (len(scratch) + 1)
    for life in lives[1:]:
        changes[life.first] += life.words
        changes[life.last] -= life.words
    constants = {op.target for op in program.ops if type(op) is Set and op.value}  # a part of one is just another
    counts = zip(_executed(program), list(accumulate(changes))[1::2], scratch[1::2], strict=False)
    return sum(
        _STRAIN_CYCLES if times == 1 else times * _LOOP_STRAIN_CYCLES
        for (op, times), live, spare in counts
        if live + spare > _EASY_FOR_GCC and type(op) is Add and (op.base or op.source.name not in constants)
        if not (op.target in cold and op.factor == 1 and _accumulates(op))
    )


def _in_low_registers(lives: Sequence[_Life], scratch: Sequence[int]) -> tuple[int, list[_Life]]:
    def worth(life: _Life) -> float:
        return life.moves + life.uses / 8

    peak, evicted = _evicted(lives, scratch, REGISTERS[Isa.BASELINE], worth)
    if evicted[1:]:  # they need a register to pass through
        return _evicted(lives, [max(1, spare) for spare in scratch], REGISTERS[Isa.BASELINE], worth)
    return peak, evicted


def _evicted(
    lives: Sequence[_Life], scratch: Sequence[int], registers: int, worth: Callable[[_Life], float]
) -> tuple[int, list[_Life]]:
    """The most registers in use, and the values that get none: those of the least worth for their length."""
    starting: dict[int, list[_Life]] = defaultdict(list)
    for life in lives:
        starting[life.first].append(life)
    live: list[_Life] = []
    evicted, peak = [], 0
    for place, spare in enumerate(scratch):
        if spare or place in starting:
            live = [life for life in live if life.last > place] + starting.get(place, [])
            count = spare + sum([life.words for life in live])
            while count > registers and live:
                evicted.append(victim := min(live, key=lambda life: worth(life) / (life.last - life.first + 1)))
                live.remove(victim)
                count -= victim.words
            peak = max(peak, min(count, registers))
    return peak, evicted


def _lives(program: Program, cold: Container[str]) -> tuple[list[_Life], list[int]]:
    """The values, and the further registers needed at each place. An operation reads at one, then writes."""
    current = {_RESULT: _Life(_RESULT, 0, 0, uses=1, moves=1)}
    lives, scratch = [current[_RESULT]], [0]

    def use(life: _Life, times: int, *, moved: bool) -> None:
        life.last = len(scratch)
        life.uses += times
        life.moves += times * moved
        life.instructions += moved

    def visit(op: Op, times: int) -> None:
        written, read = effects(op)
        written += (op.cursor,) if type(op) is LoadMultiple else ()
        read += (_RESULT,) if type(op) is Store else ()
        anywhere: tuple[str, ...] = ()
        if _accumulates(op) and op.target in cold:
            plain = op.factor == 1 and not (op.source.shift or op.source.width)
            anywhere = (op.target, op.source.name) if plain else (op.target,)
        scratch.append(_scratch(op))
        for name in current.keys() & read:
            use(current[name], times, moved=name not in anywhere)
        for name in dict.fromkeys(written):
            if not (name in read and name in current and (anywhere or times > 1)):
                current[name] = _Life(name, len(scratch), 0, 2 if getattr(op, "wide", False) else 1)
                lives.append(current[name])
            use(current[name], times, moved=not anywhere)
        scratch.append(0)

    for op in program.ops:
        if type(op) is not Loop:
            visit(op, 1)
            continue
        start, before = len(scratch), list(current.values())
        for inner in op.body:
            visit(inner, op.times)
        lives.append(_Life(END, start, len(scratch), uses=op.times))  # where the loop ends
        for life in before:
            life.last = len(scratch) if life.last > start else life.last
    return lives, scratch


def _scratch(op: Op) -> int:
    if type(op) is Add:
        multiplies = not (type(op.factor) is int and is_power_of_two(op.factor))
        if op.wide:
            return 4 if multiplies else int(not op.source.wide)
        return int(
            multiplies or bool(op.base and (op.factor not in (1, -1) or op.source.shift or op.source.width))
        )
    if type(op) is LoadMultiple and op.adds:
        sums_read = len(set(effects(op)[1])) - 1
        return max(len(op.targets), min(6, len(op.targets) + len(op.sums)) - sums_read)
    return len(op.targets) if type(op) is LoadMultiple else int(type(op) is RangeCheck and op.steps > 1)
