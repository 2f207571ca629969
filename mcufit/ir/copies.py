"""Which variables are live where, and copy propagation."""

from collections.abc import Collection, Sequence

from mcufit.ir.ops import Add, LoadMultiple, Loop, Op, RangeCheck, effects, flattened, renamed


def live_after(ops: Sequence[Op], at_end: frozenset[str] = frozenset()) -> list[frozenset[str]]:
    """For each operation, the variables whose values a later one reads."""
    found, live = [], at_end
    for op in reversed(ops):
        found.append(live)
        live = _live_before(op, live)
    return found[::-1]


def live_in_loop(loop: Loop, after: frozenset[str]) -> frozenset[str]:
    """At the end of its body: what follows the loop, and what its next round reads."""
    live: frozenset[str] = frozenset()
    for op in reversed(loop.body):
        live = _live_before(op, live)
    return after | live


def _live_before(op: Op, after: frozenset[str]) -> frozenset[str]:
    if type(op) is Loop:
        return live_in_loop(op, after)
    written, read = effects(op)
    return after.difference(written).union(read)


def without_copies(
    ops: Sequence[Op], kept: Collection[str], named: Collection[str] = (), at_end: frozenset[str] = frozenset()
) -> tuple[Op, ...]:
    """Readers of a copy read its source instead, where that is still there.

    Copies to and from `kept` stay, and so do those to a variable that a comment has `named`.
    """
    live, rest = live_after(ops, at_end), list(ops)
    found: list[Op] = []
    for place, op in enumerate(rest):
        if type(op) is Loop:
            op = op._replace(body=without_copies(op.body, kept, named, live_in_loop(op, live[place])))
        elif type(op) is Add and op[1:3] == (0, 1) and not (op.source.shift or op.source.width or op.subtract):
            target, source = op.target, op.source.name
            is_free = op.wide == op.source.wide and target not in (*kept, *named) and source not in kept
            if is_free and (readers := _reading_source(rest, live, place, target, source)) is not None:
                for later, reader in readers.items():
                    rest[later] = reader
                continue
        found.append(op)
    return tuple(found)


def _reading_source(
    ops: Sequence[Op], live: Sequence[frozenset[str]], start: int, target: str, source: str
) -> dict[int, Op] | None:
    """The readers of the copy at `start`, changed to read its source; None if one of them cannot."""
    readers: dict[int, Op] = {}
    is_there = True
    for place in range(start + 1, len(ops)):
        if target not in live[place - 1]:
            return readers
        op = ops[place]
        written, read = ({name for each in flattened((op,)) for name in effects(each)[side]} for side in (0, 1))
        if (isinstance(op, Loop | LoadMultiple) and target in written | read) or (
            type(op) is RangeCheck and target in written
        ):
            return None  # it works on the variable in place
        if target in read:
            if not is_there:
                return None
            reader = renamed(op, lambda name: source if name == target else name)
            readers[place] = reader._replace(target=target) if target in written else reader
        if target in written:
            return readers
        is_there &= source not in written
    return None if target in live[-1] else readers
