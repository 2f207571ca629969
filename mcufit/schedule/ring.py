"""Takes a program for an array to one for a ring, by giving each run of samples that it reads a cursor.

One run at most holds the ring's end, and that one is read from a copy: the seam.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from mcufit.ir.builder import UnfitError
from mcufit.ir.ops import RING, SAMPLES, Load, Loaded, Loop, Op, Point, Program, effects, renamed
from mcufit.schedule.source import Source

_LONG = 64  # samples
_LONGEST_STRAIGHT_RUN = 17  # so that what a loop leaves over needs no long seam

_Reads = dict[int, range]
"""The samples that the load at each place takes."""


def over_ring(program: Program, stride: int, ring: Source) -> Program:
    """`stride` is that of the array."""
    moved = program._replace(ops=tuple(_Walker(stride, ring.stride).ops(program.ops)))
    if 2 * moved.seam > ring.room:
        raise UnfitError
    return moved


def unrolled(program: Program) -> Program:
    """Of a ring's program whose loop takes one sample at a time, and so needs no seam."""

    def longer(loop: Loop) -> Loop:
        rounds, steps = 8 if loop.times >= _LONG else 4, dict(loop.steps)
        loaded = [op.target for op in loop.body if type(op) is Load]
        body: list[Op] = []
        for k in range(rounds):
            names = {
                name: f"{name[0]}{k if name[0] == 'y' else k * len(loaded) + j}" for j, name in enumerate(loaded)
            }
            for op in renamed(loop.body, partial(_new_name, names)):
                body.append(op._replace(offset=op.offset + k * steps[op.cursor]) if type(op) is Load else op)
        return Loop(
            loop.times // rounds, tuple(body), tuple((c, rounds * step) for c, step in loop.steps), loop, rounds
        )

    return program._replace(
        ops=tuple(longer(op) if type(op) is Loop and op.times > 8 else op for op in program.ops)
    )


def _new_name(names: dict[str, str], name: str) -> str:
    return names.get(name, name)


class _Walker:
    def __init__(self, array_stride: int, stride: int) -> None:
        self._array_stride, self._stride = array_stride, stride
        self._positions: dict[str, int] = {}  # of the array's cursors, in samples

    def ops(self, ops: Sequence[Op]) -> Iterator[Op]:
        straight: list[Op] = []
        for op in ops:
            if not (type(op) is Loop or (type(op) is Point and op.array == SAMPLES)):
                straight.append(op)
                continue
            yield from self._straight(straight)
            straight = []
            if isinstance(op, Loop):
                yield from self._loop(op)
            elif isinstance(op, Point):
                self._positions[op.cursor] = op.position // self._array_stride
        yield from self._straight(straight)

    def _reads(self, ops: Sequence[Op]) -> _Reads:
        reads = {}
        for place, op in enumerate(ops):
            if type(op) is Load and op.form in (Loaded.SAMPLE, Loaded.PAIR):
                at = self._positions[op.cursor] + op.offset // self._array_stride
                reads[place] = range(*sorted((at, at + (op.lanes or 1 + (op.form is Loaded.PAIR)))))
                if op.lanes:
                    self._positions[op.cursor] = at + op.lanes
        return reads

    def _straight(self, ops: Sequence[Op]) -> Iterator[Op]:
        reads = self._reads(ops)
        points: dict[int, Point] = {}
        for number, run in enumerate(_runs(reads, _LONGEST_STRAIGHT_RUN)):
            first, stop = min(reads[place].start for place in run), max(reads[place].stop for place in run)
            points |= dict.fromkeys(run, Point(f"run{number}", RING, first, stop - first))
        at: dict[str, int] = {}
        for place, op in enumerate(ops):
            if place in points and points[place].cursor not in at:
                yield points[place]
            yield self._load(op, reads[place], points[place], at) if place in points else op

    def _loop(self, loop: Loop) -> Iterator[Op]:
        before, reads = dict(self._positions), self._reads(loop.body)
        points: dict[int, Point] = {}
        for cursor, rest in loop.steps:
            if cursor in before:
                step = self._positions[cursor] - before[cursor] + rest // self._array_stride
                self._positions[cursor] = before[cursor] + loop.times * step
                own = {place: read for place, read in reads.items() if cursor in effects(loop.body[place])[1]}
                for number, run in enumerate(_runs(own, abs(step))):
                    # A forward cursor then ends no further than just past the ring.
                    last = max(0, max(own[place].stop for place in run) - abs(step))
                    first = last if step > 0 else min(own[place].start for place in run)
                    points |= dict.fromkeys(run, Point(f"{cursor}{number or ''}", RING, first, abs(step), step))
        at: dict[str, int] = {}
        body = [self._load(op, reads[k], points[k], at) if k in points else op for k, op in enumerate(loop.body)]
        distinct = dict.fromkeys(points.values())
        steps = [(each.cursor, (each.position + each.step - at[each.cursor]) * self._stride) for each in distinct]
        yield from distinct
        yield Loop(loop.times, tuple(body), (*steps, *(each for each in loop.steps if each[0] not in before)))

    def _load(self, op: Op, read: range, point: Point, at: dict[str, int]) -> Load:
        """`at` is where the ring's cursors are."""
        assert type(op) is Load
        start = read.stop if op.lanes < 0 else read.start
        offset = start - at.setdefault(point.cursor, point.position)
        if op.lanes:
            at[point.cursor] = start + op.lanes
        return op._replace(cursor=point.cursor, offset=offset * self._stride)


def _runs(reads: _Reads, longest: int) -> list[list[int]]:
    """The loads' places, in groups that each lie within that many samples."""
    runs: list[list[int]] = []
    for place in sorted(reads, key=lambda place: reads[place].start):
        if not runs or reads[place].stop - reads[runs[-1][0]].start > longest:
            runs.append([])
        runs[-1].append(place)
    return runs
