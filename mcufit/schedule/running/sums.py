"""Polynomial sums with no multiplies a sample: level0 += y; level1 += level0; and so on up."""

from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.exact.types import INT32
from mcufit.fits.window.plan import WindowPlan
from mcufit.ir.builder import Terms, UnfitError, Value
from mcufit.ir.ops import Program
from mcufit.schedule.reader import FORWARD, Reader
from mcufit.schedule.running.blocks import Summed, Weighed
from mcufit.schedule.running.estimate import ESTIMATE, Estimate
from mcufit.schedule.running.finish import Draft, store_drafted
from mcufit.schedule.running.gathered import gathered_line
from mcufit.schedule.running.lanes import Chunk, LaneLevels, Lanes
from mcufit.schedule.running.levels import Climber, Levels, climbed, declared, in_rounds, rounds_in
from mcufit.schedule.running.paired import Paired, is_dual, sample_levels

UNCHUNKED = Chunk(0)

_ARMS = (
    " Rising sums take words forward and falling ones backward, so that no half passes 65535. `even` and `odd` are"
    " the low and high halves, and `both` is their sum. A `total` is of whole words: even + 65536 * odd."
)


class Packing(Enum):
    """How samples enter the running sums."""

    SINGLE = "of single samples"
    UNPACKED = "two samples to a load"
    PAIRED = "of even and odd samples side by side"
    LANES = "of even and odd samples in the halves of a word"
    GATHERED = "of even and odd samples in the halves of a word, two words at a time"

    @property
    def is_paired(self) -> bool:
        return self in (Packing.PAIRED, Packing.LANES, Packing.GATHERED)


class Running(NamedTuple):
    """`step` samples make one round of the loop; there is none unless the window holds two.

    Levels that outgrow a word take 64 bits, unless each `block` of samples is summed apart, or only the top
    level does and it has an estimate with that `spacing`.
    """

    packing: Packing
    step: int
    chunk: Chunk = UNCHUNKED
    in_twos: bool = False  # see `Climber`
    block: int = 0
    weighed: bool = False
    spacing: int = 0
    thorough: bool = False  # see `store_drafted`

    @property
    def method(self) -> str:
        packed = ", the first level packed in one word" * (self.packing is Packing.PAIRED and self.chunk.words > 0)
        blocks = f", in blocks of {self.block}{' that a table weighs' * self.weighed}" * bool(self.block)
        estimated = ", with an estimate for the top level's high word" * bool(self.spacing)
        arms = _ARMS * (self.packing is Packing.LANES)
        return f"Running sums {self.packing.value}{packed}{blocks}{estimated}.{arms}"


def running_sums(plan: WindowPlan, isa: Isa | None, choice: Running) -> Program:
    return _RunningBuilder(plan, isa, choice).build()


class _RunningBuilder:
    def __init__(self, plan: WindowPlan, isa: Isa | None, choice: Running) -> None:
        assert plan.degree is not None
        self.code = Reader(plan, isa)
        self.plan, self.choice, self.degree = plan, choice, plan.degree
        self.paired = choice.packing.is_paired
        self.length = plan.length - plan.length % 2 * self.paired
        self.names = [f"{'block' if choice.block else 'level'}{k}" for k in range(self.degree + 1)]
        self.estimate: Estimate | None = None

    def build(self) -> Program:
        code, plan, choice = self.code, self.plan, self.choice
        code.point(FORWARD, 0)
        if choice.packing is Packing.PAIRED and is_dual(plan, code.isa):
            code.ones()
        elif choice.packing is Packing.GATHERED:
            code.constant_lanes("twos", 2)
        if choice.block:
            drafts = [Draft({}, self._in_blocks())]
        elif self.paired:
            ways = sample_levels(self._in_pairs(range(self.length), choice.step), None)
            drafts = [self._draft(ends, levels) for ends, levels in ways]
        else:
            drafts = [Draft({}, self._in_one_run().terms(plan.sums))]
        if self.length < plan.length:
            last = code.sample(self.length)
            for draft in drafts:
                for total, terms in zip(plan.sums, draft.sums, strict=True):
                    terms.append((total.weights[-1], last))
        code.refuse_bad_samples()
        parts = self.estimate.parts(code, self.names[-1]) if self.estimate else {}
        store_drafted(code, drafts, parts, thorough=choice.thorough)
        return code.program(choice.method, INT32)

    def _draft(self, ends: Sequence[int], levels: Sequence[Terms]) -> Draft:
        return Draft(dict(zip(self.names, levels, strict=True)), Levels(self.names, ends).terms(self.plan.sums))

    def _in_one_run(self) -> Levels:
        code, choice, everything = self.code, self.choice, range(self.length)
        looped = rounds_in(code, everything, choice.step) * choice.step
        ends = [max(self.length - k, looped) for k in range(self.degree + 1)]
        carried = declared(code, self.names, self.plan.signal.range, ends)
        if choice.spacing:
            self.estimate = Estimate(self.plan.signal.range, self.degree, ends[-1], choice.spacing)
            code.wide.discard(self.names[-1])
            carried[ESTIMATE] = None
        climber = Climber(code, self.names, carried, in_twos=choice.in_twos)
        in_rounds(code, everything, choice.step, lambda indices: self._singly(climber, indices, ends), carried)
        climber.close(ends)
        return Levels(self.names, ends)

    def _in_blocks(self) -> list[Terms]:
        code, size, step = self.code, self.choice.block, self.choice.step
        short = self.length % size
        lags = [0 if self.paired else k for k in range(self.degree + 1)]
        joiner = Weighed if self.choice.weighed else Summed
        blocks = joiner(code, range(short or size, self.length + 1, size), lags)

        def run(indices: range) -> None:
            for first in range(0, len(indices), size):
                self._block(block := indices[first : first + size], lags)
                blocks.take(self.names, block.stop)

        run(range(short))
        in_rounds(code, range(short, self.length), step, run, blocks.carried, blocks.entries * step // size)
        return blocks.terms(self.plan.sums)

    def _block(self, indices: range, lags: Sequence[int]) -> None:
        """The levels of these samples alone, in words."""
        code = self.code
        code.forget(*self.names)
        values: Sequence[Value] = self.names
        if self.paired and len(indices) > 2 * self.degree + 1:
            lanes = self._in_pairs(indices, self.choice.block)
            levels = sample_levels(lanes, [len(indices) - lag for lag in lags])[0][1]
            values = [code.combine(name, terms) for name, terms in zip(self.names, levels, strict=True)]
        else:
            climber = Climber(code, self.names, {}, in_twos=self.choice.in_twos)
            self._singly(climber, indices, ends := [indices.stop - lag for lag in lags])
            climber.close(ends)
        for k, (name, value) in enumerate(zip(self.names, values, strict=True)):
            code.named(name, value, known=climbed(self.plan.signal.range, len(indices) - lags[k], k))

    def _in_pairs(self, indices: range, step: int) -> LaneLevels:
        code, choice, starts = self.code, self.choice, indices[::2]
        if choice.packing is Packing.GATHERED:
            return gathered_line(code, starts, choice.chunk.words, step)
        if choice.packing is Packing.LANES:
            return Lanes(code, self.degree, choice.chunk).levels(starts, step)
        return Paired(code, self.degree, choice.chunk.words, in_twos=choice.in_twos).levels(starts, step)

    def _singly(self, climber: Climber, indices: range, ends: Sequence[int]) -> None:
        noted = self.estimate.counts if self.estimate else ()
        for index, value in zip(indices, self._samples(indices), strict=True):
            climber.step(value, sum(index < end for end in ends))
            if self.estimate and index + 1 in noted:
                climber.settle()
                self.estimate.note(self.code, self.names[-2], index + 1, looping=self.choice.step < self.length)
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
