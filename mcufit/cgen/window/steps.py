"""Finds the work that a schedule repeats for each sample, so that the C can name it and say it once."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Sequence
from typing import NamedTuple

from mcufit.ir.ops import Add, Computation, Load, Loaded, LoadMultiple, Op, RangeCheck, effects, renamed

_LONGEST = 12  # operations
_HELPER_LINES = 4  # besides its operations
_NOUNS = {Loaded.SAMPLE: "sample", Loaded.PAIR: "pair", Loaded.WEIGHT: "weight"}


class Step(NamedTuple):
    """A helper: it takes each of `changed` by pointer and the `inputs` by value."""

    ops: tuple[Op, ...]
    changed: tuple[str, ...]
    inputs: tuple[str, ...]


class StepCall(NamedTuple):
    """In place of its step's operations."""

    step: Step
    changed: tuple[str, ...]
    inputs: tuple[str, ...]


def with_steps(
    ops: Sequence[Op], live: Sequence[frozenset[str]], unmovable: Collection[str], known: Container[object]
) -> dict[int, StepCall]:
    """The calls that make the C shorter, each at the place of its first operation. `known` steps are free."""
    places: dict[Step, dict[int, StepCall]] = defaultdict(dict)
    waiting: dict[str, str] = {}  # samples and weights that nothing has read yet
    for place, op in enumerate(ops):
        if isinstance(op, Load | LoadMultiple) and op.form in _NOUNS:
            waiting |= dict.fromkeys(effects(op)[0], _NOUNS[op.form])
        elif not waiting.keys().isdisjoint(operands := effects(op)[1]):
            for call in _calls_from(ops[place : place + _LONGEST], live[place:], waiting, unmovable):
                places[call.step][place] = call
            waiting = {name: noun for name, noun in waiting.items() if name not in operands}
    chosen: dict[int, StepCall] = {}
    taken: set[int] = set()

    def saving(step: Step, count: int) -> int:
        return count * (len(step.ops) - 1) - (len(step.ops) + _HELPER_LINES) * (step not in known)

    for step in sorted(places, key=lambda step: -saving(step, len(places[step]))):
        free, covered = {}, set(taken)
        for place, call in places[step].items():
            if covered.isdisjoint(run := range(place, place + len(step.ops))):
                free[place] = call
                covered.update(run)
        if saving(step, len(free)) > 0:
            chosen, taken = chosen | free, covered
    return chosen


def repeats(ops: Sequence[Op], start: int, calls: dict[int, StepCall], live: Sequence[frozenset[str]]) -> range:
    """The offsets of the loads from here on that each go into one and the same call, if a loop is shorter."""
    offsets: list[int] = []
    first, place = None, start
    while place < len(ops) and type(load := ops[place]) is Load and (call := calls.get(place + 1)):
        shape = load.cursor, load.form, call.step, call.changed
        is_same = shape == (first := first or shape)
        is_even = len(offsets) < 2 or load.offset - offsets[-1] == offsets[1] - offsets[0]
        place += 1 + len(call.step.ops)
        if not (is_same and is_even and call.inputs == (load.target,) and load.target not in live[place - 1]):
            break
        offsets.append(load.offset)
    step = offsets[1] - offsets[0] if len(offsets) > _HELPER_LINES else 0
    return range(offsets[0], offsets[-1] + step, step) if step else range(0)


def _calls_from(
    ops: Sequence[Op], live: Sequence[frozenset[str]], samples: dict[str, str], unmovable: Collection[str]
) -> Iterator[StepCall]:
    """One for each run of the first operations that leaves nothing new behind it."""
    needed: list[str] = []
    written: list[str] = []
    for count, op in enumerate(ops, 1):
        results, operands = effects(op)
        is_plain = isinstance(op, Computation | RangeCheck) and not getattr(op, "wide", False)
        if not is_plain or (type(op) is Add and op.source.wide) or any(n in unmovable for n in results + operands):
            return
        needed += [name for name in dict.fromkeys(operands) if name not in needed and name not in written]
        written += [name for name in results if name not in written]
        changed = [name for name in written if name in needed]
        checks = {each.target for each in ops[:count] if type(each) is RangeCheck}
        taken = [name for name in needed if name in samples]
        next_reads = set(effects(ops[count])[1]) if ops[count:] else set()
        # A step of several samples must not end in the middle of its last sample's work.
        is_whole = (
            not taken[1:] or next_reads.isdisjoint(written) or bool((next_reads - set(taken)) & samples.keys())
        )
        if count > 1 and changed and is_whole and live[count - 1].isdisjoint(set(written) - set(changed)):
            inputs = [name for name in needed if name not in changed]
            names = _numbered("sum", [name for name in changed if name not in checks]) | {n: n for n in checks}
            names |= _numbered("part", [name for name in written if name not in changed])
            names |= _numbered(samples[taken[0]], [name for name in inputs if name in samples])
            names |= _numbered("value", [name for name in inputs if name not in samples])
            step = Step(
                renamed(tuple(ops[:count]), names.__getitem__),
                *(tuple(map(names.__getitem__, each)) for each in (changed, inputs)),
            )
            yield StepCall(step, tuple(changed), tuple(inputs))


def _numbered(stem: str, names: Sequence[str]) -> dict[str, str]:
    return {name: f"{stem}{number}" if len(names) > 1 else stem for number, name in enumerate(names)}
