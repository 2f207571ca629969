"""Armv6-M's way through memory: consecutive words by LDM, together with the adds that use them up."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.exact.types import IntType
from mcufit.ir.ops import (
    WORDS,
    Add,
    Limit,
    Load,
    Loaded,
    LoadMultiple,
    Loop,
    Op,
    Operand,
    Point,
    Program,
    RangeCheck,
    flattened,
    last_reads,
)
from mcufit.schedule.tuning.grouping import EVERY_REGISTER, grouped_loads

REGISTERS = 6
"""For an LDM's words, sums and lane: r0 is its cursor, and r7 may be the frame pointer."""

_MOST_SUMS = 3


class Loading(NamedTuple):
    """`reach` is the words to an LDM, or the registers for grouped loads: each takes two cycles to save."""

    reach: int
    joining: bool = False


def loadings(isa: Isa) -> tuple[Loading, ...]:
    """Those worth pricing, the likeliest first."""
    if isa is Isa.BASELINE:
        return Loading(6, joining=True), Loading(3), Loading(2), Loading(3, joining=True)
    return (Loading(0),) if isa is Isa.HELIUM else tuple(map(Loading, (3, 1, 2, 5, 7, EVERY_REGISTER)))


def with_load_multiples(program: Program, sample: IntType, longest: int, *, joining: bool) -> Program:
    """The program, loading up to that many words at once. With `joining`, its busiest sums get fixed registers."""
    # LDM's registers are fixed, so only one stream of words can have them.
    form = Loaded.SAMPLE if sample.bits == 32 else Loaded.PAIR
    if program.table_type and program.table_type.bits == 32:
        form, joining, longest = Loaded.WEIGHT, False, min(longest, 3)
    ops = flattened(program.ops)
    words = sum(type(op) is Load and op.form is form and op.cursor != WORDS for op in ops)
    writes = Counter(op.target for op in ops if type(op) is Add and not op.wide)
    busy = [name for name, count in writes.items() if 2 * count > words > 1]
    if not (joining and 0 < len(busy) <= _MOST_SUMS):
        busy = []

        def follows(group: Sequence[Load], load: Load) -> bool:
            return len(group) < longest and _is_next(group[0], group[0].offset, len(group), load, form)

        loads = [op for op in ops if type(op) is Load]
        if any(follows([load], later) for load, later in pairwise(loads)):
            (program,) = grouped_loads(program, Isa.BASELINE, [longest], follows)
    return program._replace(ops=_Joiner(form, longest, busy).block(program.ops))


def _is_next(first: Load, offset: int, words: int, load: Load, form: Loaded) -> bool:
    """Whether the load takes the word that comes that many after the offset."""
    expected = first.cursor, offset + words * (2 if first.form is Loaded.PAIR else 1), first.form
    return (load.cursor, load.offset, load.form) == expected and (load.form is form or load.cursor == WORDS)


def is_lane(operand: Operand) -> bool:
    return (operand.shift, operand.width) in ((0, 16), (16, None))


class _Joiner:
    def __init__(self, form: Loaded, longest: int, sums: Sequence[str]) -> None:
        self.form, self.longest, self.sums = form, longest, sums
        self.moved: dict[str, int] = {}  # how far LDMs have taken each cursor beyond where offsets assume it

    def block(self, ops: Sequence[Op]) -> tuple[Op, ...]:
        last_read = last_reads(ops)
        done: list[Op] = []
        place = 0
        while place < len(ops):
            op = ops[place]
            if type(op) is Load and self._follows(op, op, 0):
                taken, after = self._joined(op, ops, place, last_read)
                if taken:
                    done, place = done + taken, after
                    continue
            place += 1
            if type(op) is Loop:
                before = dict(self.moved)
                body = self.block(op.body)
                steps = tuple((cursor, step - self.moved[cursor] + before[cursor]) for cursor, step in op.steps)
                self.moved = before
                cursor, step = op.steps[0]
                done += [Limit(cursor, op.times * step), op._replace(body=body, steps=steps)]
                continue
            if type(op) is Point:
                self.moved[op.cursor] = 0
            done.append(op._replace(offset=op.offset - self.moved[op.cursor]) if type(op) is Load else op)
        return tuple(done)

    def _follows(self, op: Load, first: Load, words: int) -> bool:
        return _is_next(first, self.moved[first.cursor], words, op, self.form)

    def _joins(self, op: Add, words: Sequence[str]) -> bool:
        """Whether it can share the LDM's assembly: a busy sum takes another, a word or a lane."""
        source = op.source
        plain = source == Operand(source.name) and source.name in (*words, *self.sums)
        adds = op.target in self.sums and op.base in (0, Operand(op.target)) and op.factor == 1 and not op.wide
        return adds and (plain or (is_lane(source) and source.name in words))

    def _opens_in_place(self, ops: Sequence[Op], start: int, last_read: dict[str, int]) -> bool:
        """Whether two sums start from the first two words, and can take over their registers."""
        match self.sums, ops[start : start + 5]:
            case [low, top], [Load(first), copy, second_copy, Load(second), add]:
                opening = [Add(low, 0, 1, Operand(first)), Add(top, 0, 1, Operand(low))]
                opens = [copy, second_copy, add] == [*opening, Add(low, Operand(low), 1, Operand(second))]
                return opens and max(last_read[first], last_read[second]) < start + 5
        return False

    def _joined(
        self, first: Load, ops: Sequence[Op], start: int, last_read: dict[str, int]
    ) -> tuple[list[Op], int]:
        """The LDM that starts here and the guards of its words, and the place to go on from."""
        words: list[str] = []
        adds: list[Add] = []
        guards: list[RangeCheck] = []
        place = start
        taken = 0 if self._opens_in_place(ops, start, last_read) else len(self.sums)
        while place < len(ops):
            op = ops[place]
            room = REGISTERS - taken - any(is_lane(add.source) for add in adds)
            if type(op) is Load and self._follows(op, first, len(words)) and len(words) < min(room, self.longest):
                words.append(op.target)
            elif type(op) is RangeCheck and op.source in words:
                guards.append(op)
            elif (
                type(op) is Add
                and self._joins(op, words)
                and (not is_lane(op.source) or len(words) + len(self.sums) < REGISTERS)
            ):
                adds.append(op)
            else:
                break
            place += 1
        later = (op for op in ops[place:] if type(op) is Load and op.cursor == first.cursor)
        following = next(later, None)
        if len(words) == 1 and not adds and not (following and self._follows(following, first, 1)):
            return [], start  # it would only tie down a register
        self.moved[first.cursor] += len(words) * (2 if first.form is Loaded.PAIR else 1)
        guarded = {guard.source for guard in guards}
        kept = tuple(word for word in words if word in guarded or last_read.get(word, 0) >= place)
        return [
            LoadMultiple(tuple(words), first.cursor, first.form, tuple(self.sums), tuple(adds), kept),
            *guards,
        ], place
