"""Finds the passes of a long schedule, so that the C can give each a function of its own."""

from collections.abc import Sequence
from typing import NamedTuple

from mcufit.ir import ops
from mcufit.ir.copies import live_after

_LONG = 80  # operations; a shorter schedule reads better in one piece
_CALLERS_OWN = ops.Note, ops.Refuse, ops.Store, ops.Fetch, ops.Aside


class Pass(NamedTuple):
    """The operations after a note and before `stop`, the variables that they take, and those that they leave."""

    stop: int
    inputs: list[str]
    outputs: list[str]
    unread: list[str]  # only another pass reads a variable of this name, and compilers would warn of it


def without_idle_weights(body: Sequence[ops.Op]) -> list[ops.Op]:
    """Less the cursor of the table, in a pass that loads no weight."""
    return [
        op
        for op, live in zip(body, live_after(body), strict=True)
        if not (type(op) is ops.Point and op.array == ops.TABLE and op.cursor not in live)
    ]


def passes_of(body: Sequence[ops.Op], live: Sequence[frozenset[str]]) -> dict[int, Pass]:
    """Each at the place of its note. One that seeks in a ring, or shares a cursor, stays where it is."""
    flat = ops.flattened(tuple(body))
    points = [op for op in flat if type(op) is ops.Point]
    if len(flat) < _LONG or any(point.array == ops.RING for point in points):
        return {}
    found, cursors = {}, {point.cursor for point in points}
    for start, note in enumerate(body):
        if type(note) is ops.Note and note.opens_pass:
            stop = next((k for k in range(start + 1, len(body)) if isinstance(body[k], _CALLERS_OWN)), len(body))
            effects = [ops.effects(op) for op in ops.flattened(tuple(body[start + 1 : stop]))]
            written, read = (dict.fromkeys(name for each in effects for name in each[side]) for side in (0, 1))
            inputs = [name for name in read | written if name in live[start] and name != ops.SAMPLES]
            outputs = [name for name in written if name in live[stop - 1]]
            if outputs and ops.SAMPLES in read and cursors.isdisjoint(inputs + outputs):
                found[start] = Pass(
                    stop, inputs, outputs, [name for name in written if name not in (*read, *outputs)]
                )
    return found
