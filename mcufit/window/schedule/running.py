"""Polynomial sums with no multiplies a sample: level0 += y; level1 += level0; and so on up."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.fixed.types import INT32, UINT32
from mcufit.window.plan import Plan, Span, Sum
from mcufit.window.schedule import estimate
from mcufit.window.schedule.blocks import Summed, Weighed
from mcufit.window.schedule.builder import UnfitError, Value
from mcufit.window.schedule.lanes import Chunk, Lanes
from mcufit.window.schedule.levels import Climber, Levels, Terms, climbed, started, weight
from mcufit.window.schedule.ops import Program
from mcufit.window.schedule.paired import Paired, is_dual, sample_levels
from mcufit.window.schedule.reader import FORWARD, Reader


class Packing(Enum):
    """How samples enter the running sums."""

    SINGLE = "one sample at a time"
    UNPACKED = "two samples to a load"
    PAIRED = "of even and odd samples side by side"
    LANES = "of even and odd samples in the two halves of a word"


class Running(NamedTuple):
    """`step` samples make one round of the loop; there is none unless the window holds two.

    Levels that outgrow a word take 64 bits, unless each `block` of samples is summed apart, or only the top
    level does and it has an estimate with that `spacing`.
    """

    packing: Packing
    step: int
    chunk: Chunk = Chunk(0)
    block: int = 0
    weighed: bool = False
    spacing: int = 0
    in_twos: bool = False  # see `Climber`


def running_sums(plan: Plan, isa: Isa | None, choice: Running) -> Program:
    return _Running(plan, isa, choice).build()


class _Running:
    def __init__(self, plan: Plan, isa: Isa | None, choice: Running) -> None:
        assert plan.degree is not None
        self.code = Reader(plan, isa)
        self.plan, self.choice, self.degree = plan, choice, plan.degree
        self.paired = choice.packing in (Packing.PAIRED, Packing.LANES)
        self.length = plan.length - plan.length % 2 * self.paired
        self.names = [f"level{k}" for k in range(self.degree + 1)]
        self.spans: dict[str, Span] = {}
        self.estimate: estimate.Estimate | None = None

    def build(self) -> Program:
        code, plan, choice = self.code, self.plan, self.choice
        code.point(FORWARD, 0)
        if choice.packing is Packing.PAIRED and is_dual(plan, code.isa):
            code.constant_lanes("ones", 1)
        if choice.block:
            terms_of = self._in_blocks()
        else:
            terms_of = _over(
                self._in_pairs(range(self.length), choice.step) if self.paired else self._in_one_run()
            )
        rest = {index: code.sample(index) for index in range(self.length, plan.length)}
        code.refuse_strays()
        self._store([terms_of(total) + [(total.weights[i], y) for i, y in rest.items()] for total in plan.sums])
        method = f"Running sums {choice.packing.value}"
        method += ", the first level packed in one word" * (
            choice.packing is Packing.PAIRED and choice.chunk.words > 0
        )
        method += f", in blocks of {choice.block}{' that a table weighs' * choice.weighed}" * bool(choice.block)
        method += ", the top level's high word from an estimate" * bool(choice.spacing)
        return code.program(f"{method}.", INT32)

    def _store(self, terms: Sequence[Terms]) -> None:
        for total, each in zip(self.plan.sums, terms, strict=True):
            self.code.store(total, self.code.combine(f"sum_{total.name}", each, total.start, wide=total.wide))

    def _in_one_run(self) -> Levels:
        code, choice = self.code, self.choice
        rounds = self._rounds(self.length)
        ends = [max(self.length - k, rounds * choice.step) for k in range(self.degree + 1)]
        self._declare(ends)
        carried: dict[str, Span | None] = dict(self.spans)
        if choice.spacing:
            self.estimate = estimate.Estimate(self.plan.signal.range, self.degree, ends[-1], choice.spacing)
            code.wide.discard(self.names[-1])
            carried[estimate.NAME] = None
        climber = self._climber(self.spans)
        self._in_rounds(range(self.length), lambda indices: self._singly(climber, indices, ends), carried, {})
        climber.close(ends[-2:][0] - ends[-1])
        values: list[Value] = list(self.names)
        if self.estimate:
            started(code, [estimate.NAME])
            values[-1] = self.estimate.widened(code, self.names[-1])
        return Levels(values, ends)

    def _declare(self, ends: Sequence[int]) -> None:
        """A narrow sum needs its levels only modulo 2**32. A wide one needs them whole."""
        whole_degree = max((total.degree or 0 for total in self.plan.sums if total.wide), default=-1)
        for k, (name, end) in enumerate(zip(self.names, ends, strict=True)):
            span = self.spans[name] = climbed(self.plan.signal.range, end, k)
            if k <= whole_degree and not (INT32.holds(*span) or UINT32.holds(*span)):
                self.code.wide.add(name)

    def _in_blocks(self) -> Callable[[Sum], Terms]:
        code, size = self.code, self.choice.block
        short = self.length % size
        stops = range(short or size, self.length + 1, size)
        lags = [0 if self.paired else k for k in range(self.degree + 1)]
        blocks = (Weighed if self.choice.weighed else Summed)(code, stops, lags)

        def run(indices: range) -> None:
            for first in range(0, len(indices), size):
                self._block(indices[first : first + size], lags)
                blocks.take(self.names)

        run(range(short))
        steps = {cursor: step * self.choice.step // size for cursor, step in blocks.steps.items()}
        self._in_rounds(
            range(short, self.length), run, blocks.carried, steps, lambda n: blocks.repeated(n // size)
        )
        if isinstance(blocks, Weighed):
            return blocks.sum_terms
        if self.degree > 1:
            return lambda total: blocks.terms(total.weights, total.degree or 0)
        # For a line, going by way of the window's levels takes fewer wide multiplies.
        ends = [self.length - lag for lag in lags]
        self._declare(ends)
        for k, name in enumerate(self.names):
            wide = name in code.wide
            value = code.combine(name, blocks.terms([weight(k, ends[k], i) for i in range(k + 1)], k), wide=wide)
            code.named(name, value, wide=wide, known=self.spans[name])
        return _over(Levels(self.names, ends))

    def _rounds(self, length: int) -> int:
        # With a stride, a last round would move the cursor beyond the buffer.
        rounds = (length - (self.plan.stride > 1)) // self.choice.step
        return rounds * (rounds > 1)

    def _in_rounds(
        self,
        indices: range,
        run: Callable[[range], None],
        carried: Mapping[str, Span | None],
        steps: Mapping[str, int],
        repeated: Callable[[int], None] = lambda _: None,
    ) -> None:
        code, step = self.code, self.choice.step
        if rounds := self._rounds(len(indices)):
            started(code, list(carried))
            with code.repeating(rounds, {FORWARD: step, **steps}, carried):
                run(indices[:step])
            repeated((rounds - 1) * step)
        run(indices[rounds * step :])

    def _block(self, indices: range, lags: Sequence[int]) -> None:
        """The levels of these samples alone, in words."""
        code, names = self.code, self.names
        code.forget(*names)
        if self.paired and len(indices) > 2 * self.degree + 1:
            values = self._in_pairs(indices, self.choice.block, [len(indices) - lag for lag in lags]).values
        else:
            climber, values = self._climber({}), names
            self._singly(climber, indices, [indices.stop - lag for lag in lags])
            climber.close(lags[-1] - lags[-2:][0])
        for k, (name, value) in enumerate(zip(names, values, strict=True)):
            code.named(name, value, known=climbed(self.plan.signal.range, len(indices) - lags[k], k))

    def _in_pairs(self, indices: range, step: int, ends: Sequence[int] | None = None) -> Levels:
        code, chunk = self.code, self.choice.chunk
        if self.choice.packing is Packing.LANES:
            lanes = Lanes(code, self.degree, chunk).levels(indices[::2], step)
        else:
            lanes = Paired(code, self.degree, chunk.words, in_twos=self.choice.in_twos).levels(indices[::2], step)
        return sample_levels(code, lanes, self.names, ends)

    def _climber(self, spans: Mapping[str, Span]) -> Climber:
        return Climber(self.code, self.names, spans, in_twos=self.choice.in_twos)

    def _singly(self, climber: Climber, indices: range, ends: Sequence[int]) -> None:
        for index, value in zip(indices, self._samples(indices), strict=True):
            climber.step(value, sum(index < end for end in ends))
            if self.estimate and index + 1 in self.estimate.counts:
                climber.settle()
                self.estimate.note(self.code, self.names[-2])
        climber.settle()

    def _samples(self, indices: range) -> Iterator[Value]:
        code = self.code
        unpacked = len(indices) // 2 * 2 * (self.choice.packing is Packing.UNPACKED)
        if unpacked and indices.start % 2:
            raise UnfitError
        for index in indices[:unpacked:2]:
            pair = code.pair(index)
            yield from (code.lane(pair, high=False), code.lane(pair, high=True))
        yield from (code.sample(index) for index in indices[unpacked:])


def _over(levels: Levels) -> Callable[[Sum], Terms]:
    return lambda total: levels.terms(total.weights, total.degree or 0)
