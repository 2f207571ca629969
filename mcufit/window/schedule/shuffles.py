"""What Armv6-M loses when more values are live than its low registers hold.

This follows the compilers: each value has one home for life, and those that are used least often live in high
registers, or on the stack. They are then moved for every instruction that needs them in a low register.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.window.schedule.builder import is_power_of_two
from mcufit.window.schedule.ops import Add, Burst, Guard, Loop, Op, Operand, Program, Store, effects
from mcufit.window.schedule.registers import REGISTERS

_HIGH_REGISTERS = 6
_UNSAVED_LOW, _UNSAVED_HIGH = 4, 2  # registers that a function need not save
_STACK_CYCLES = 1.5  # for each use: two, unless the last use left it in a register
_RESULT = "result"


class Shuffles(NamedTuple):
    cycles: float
    instructions: float


@dataclass(eq=False)
class _Life:
    """A value, from where it is made to its last use. `uses` and `moves` count every round of a loop."""

    first: int
    last: int
    words: int = 1
    uses: float = 0
    moves: float = 0  # the uses that take a low register
    instructions: int = 0


def shuffles(program: Program, *, high_adds: bool) -> Shuffles:
    """With `high_adds`, `sum += word` can take both from high registers."""
    lives, scratch = _lives(program, high_adds)
    low = REGISTERS[Isa.BASELINE]
    low_peak, evicted = _evicted(lives, scratch, low, lambda life: life.moves + life.uses / 8)
    if evicted[1:]:  # they need a register to pass through
        scratch = [max(1, spare) for spare in scratch]
        low_peak, evicted = _evicted(lives, scratch, low, lambda life: life.moves + life.uses / 8)
    high_peak, stacked = _evicted(evicted, [0] * len(scratch), _HIGH_REGISTERS, lambda life: life.uses)
    cycles = sum(life.words * (_STACK_CYCLES * life.uses if life in stacked else life.moves) for life in evicted)
    cycles += 2 * max(0, low_peak - _UNSAVED_LOW) + 4 * max(0, high_peak - _UNSAVED_HIGH) + 2 * bool(stacked)
    return Shuffles(cycles, sum(life.words * life.instructions for life in evicted))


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


def _lives(program: Program, high_adds: bool) -> tuple[list[_Life], list[int]]:
    """The values, and the further registers needed at each place. An operation takes two: to read, and to write."""
    current = {_RESULT: _Life(0, 0, uses=1, moves=1)}
    lives, scratch = [current[_RESULT]], [0]

    def use(life: _Life, times: int, *, moved: bool) -> None:
        life.last = len(scratch)
        life.uses += times
        life.moves += times * moved
        life.instructions += moved

    def visit(op: Op, times: int) -> None:
        written, read = effects(op)
        written += (op.cursor,) if type(op) is Burst else ()
        read += (_RESULT,) if type(op) is Store else ()
        anywhere: tuple[str, ...] = ()
        if high_adds and type(op) is Add and op == Add(op.target, Operand(op.target), 1, op.source):
            anywhere = (op.target,) if op.source.shift or op.source.width else (op.target, op.source.name)
        scratch.append(_scratch(op))
        for name in current.keys() & read:
            use(current[name], times, moved=name not in anywhere)
        for name in dict.fromkeys(written):
            if not (name in read and name in current and (anywhere or times > 1)):
                current[name] = _Life(len(scratch), 0, 2 if getattr(op, "wide", False) else 1)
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
        lives.append(_Life(start, len(scratch), uses=op.times))  # where the loop ends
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
    if type(op) is Burst and op.adds:
        sums_read = len(set(effects(op)[1])) - 1
        return max(len(op.targets), min(6, len(op.targets) + len(op.sums)) - sums_read)
    return len(op.targets) if type(op) is Burst else int(type(op) is Guard and op.steps > 1)
