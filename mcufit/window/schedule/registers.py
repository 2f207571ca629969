"""How many registers a program needs, and grouping its loads as far as the rest allow."""

from collections.abc import Sequence
from itertools import takewhile

from mcufit.cores import Isa
from mcufit.fixed.types import IntType
from mcufit.window.schedule.ops import Add, Burst, Form, Load, Loop, Op, Point, Program, Store, effects

LONGEST_BURST = 4
_LOOK_AHEAD = 48


def pressures(ops: Sequence[Op], live_after: frozenset[str] = frozenset()) -> tuple[list[int], frozenset[str]]:
    """The registers in use at each operation (for a loop, at its busiest), and what is live before the first."""
    live = set(live_after)
    wide = {op.target for op in ops if getattr(op, "wide", False) and hasattr(op, "target")}
    counts = []
    for op in reversed(ops):
        if isinstance(op, Loop):
            live |= pressures(op.body, frozenset(live))[1]
            counts.append(max(pressures(op.body, frozenset(live | {"rounds"}))[0]))
            continue
        written, read = effects(op)
        after = len(live) + (len(live & wide) if wide else 0)
        live.difference_update(written)
        live.update(read)
        before = len(live) + (len(live & wide) if wide else 0)
        needs_constant = type(op) is Add and type(op.factor) is int and abs(op.factor).bit_count() > 1
        counts.append(max(after, before + needs_constant))
    return counts[::-1], frozenset(live)


def with_grouped_loads(program: Program, isa: Isa, sample: IntType, budget: int) -> Program:
    """Neighbouring loads overlap on Armv7-M, and make one LDM on Armv6-M."""
    sizes = {
        Form.SAMPLE: sample.size,
        Form.PAIR: 4,
        Form.WEIGHT: program.table_type.size if program.table_type else 0,
    }
    words = {form for form, size in sizes.items() if size == 4}
    grouper = _Grouper(words if isa is Isa.BASELINE else None, budget)
    return program._replace(ops=grouper.group(program.ops, frozenset()))


class _Grouper:
    def __init__(self, burst_forms: set[Form] | None, budget: int) -> None:
        self.burst_forms, self.budget = burst_forms, budget
        self.moved: dict[str, int] = {}  # how far bursts have taken each cursor beyond where offsets assume it

    def group(self, ops: Sequence[Op], live_after: frozenset[str]) -> tuple[Op, ...]:
        counts = pressures(ops, live_after)[0]
        hoisted: set[int] = set()
        grouped: list[Op] = []
        for place, op in enumerate(ops):
            if place in hoisted:
                continue
            if isinstance(op, Loop):
                grouped.append(self._loop(op, pressures(ops[place:], live_after)[1] | {"rounds"}))
            elif isinstance(op, Load):
                grouped += self._loads(ops, place, counts, hoisted)
            else:
                if isinstance(op, Point):
                    self.moved[op.cursor] = 0
                grouped.append(op)
        return tuple(grouped)

    def _loop(self, loop: Loop, live: frozenset[str]) -> Loop:
        before = dict(self.moved)
        body = self.group(loop.body, live)
        steps = tuple((cursor, step - self.moved[cursor] + before[cursor]) for cursor, step in loop.steps)
        self.moved = before
        return Loop(loop.times, body, steps)

    def _loads(self, ops: Sequence[Op], place: int, counts: list[int], hoisted: set[int]) -> list[Op]:
        """The load at this place, with as many later ones as there are registers for."""
        first = ops[place]
        assert isinstance(first, Load)
        loads, bursting = [first], self.burst_forms is not None
        stride = 2 if first.form is Form.PAIR else 1
        if not bursting or (first.form in (self.burst_forms or ()) and first.offset == self.moved[first.cursor]):
            ahead = takewhile(
                lambda op: type(op) not in (Loop, Point, Store), ops[place + 1 : place + _LOOK_AHEAD]
            )
            for later, op in enumerate(ahead, place + 1):
                if type(op) is not Load or later in hoisted or (bursting and op.cursor != first.cursor):
                    continue
                follows = op.form is first.form and op.offset == first.offset + stride * len(loads)
                if bursting and not (follows and len(loads) < LONGEST_BURST):
                    break
                if max(counts[place:later]) >= self.budget:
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
