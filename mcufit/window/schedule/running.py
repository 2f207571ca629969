"""Polynomial sums with no multiplies a sample: level0 += y; level1 += level0; and so on up."""

from collections.abc import Sequence
from enum import Enum
from math import comb
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.fixed.types import INT32, UINT32
from mcufit.window.plan import Plan, Span
from mcufit.window.schedule.builder import UnfitError, Value
from mcufit.window.schedule.ops import Program
from mcufit.window.schedule.paired import Paired, climb
from mcufit.window.schedule.reader import FORWARD, Reader
from mcufit.window.structure import level_factors, level_weights

Terms = list[tuple[int, Value]]


class Packing(Enum):
    """How samples enter the running sums."""

    SINGLE = "one sample at a time"
    UNPACKED = "two samples to a load"
    PAIRED = "of even and odd samples side by side"


class Running(NamedTuple):
    """`step` samples make one round of the loop; there is none unless the window holds two.

    Where levels would outgrow a word, each `block` of samples is summed apart in words. Each of a block's
    levels then enters running sums of its own, over the blocks, so that wide adds are few.
    """

    packing: Packing
    step: int
    chunk: int = 0  # see `Paired`
    block: int = 0


def running_sums(plan: Plan, isa: Isa | None, choice: Running) -> Program:
    return _Running(plan, isa, choice).build()


def _climbed(span: Span, steps: int, level: int) -> Span:
    """A level's span after that many steps, or fewer, of a value in `span`."""
    count = comb(steps + level, level + 1)
    return min(0, span[0] * count), max(0, span[1] * count)


class _Running:
    def __init__(self, plan: Plan, isa: Isa | None, choice: Running) -> None:
        assert plan.degree is not None
        self.code = Reader(plan, isa)
        self.plan, self.choice, self.degree = plan, choice, plan.degree
        self.paired = choice.packing is Packing.PAIRED
        self.even = plan.length - plan.length % 2 * self.paired
        self.levels = self._names("level")
        self.spans: dict[str, Span] = {}
        # A narrow sum needs its levels only modulo 2**32. A wide one needs them whole.
        self.whole_degree = max((total.degree or 0 for total in plan.sums if total.wide), default=-1)
        for k, name in enumerate(self.levels):
            self._declare(name, _climbed(plan.signal.range, plan.length, k), k)

    def build(self) -> Program:
        code, plan, choice = self.code, self.plan, self.choice
        code.point(FORWARD, 0)
        if self.paired and code.isa is Isa.DSP:
            code.constant_lanes("ones", 1)
            if code.lane_bias and not choice.chunk:
                code.constant_lanes("bias", code.lane_bias)
        through_levels = not choice.block or self.degree <= 1 or self.even < plan.length
        if choice.block:
            self._in_blocks()
            for k, name in enumerate(self.levels if through_levels else ()):
                wide = name in code.wide
                value = code.combine(name, self._over_blocks(level_weights(self.even, k), k), wide=wide)
                code.named(name, value, wide=wide, known=self.spans[name])
        elif self.paired:
            self._block(range(self.even), choice.step, self.levels)
        else:
            self._in_rounds(range(plan.length), self.levels)
        self._singly(range(self.even, plan.length), self.levels)
        code.refuse_strays()
        for total in plan.sums:
            degree = total.degree or 0
            terms: Terms = list(zip(level_factors(total.weights, degree), self.levels, strict=False))
            terms = terms if through_levels else self._over_blocks(total.weights, degree)
            code.store(total, code.combine(f"sum_{total.name}", terms, total.start, wide=total.wide))
        packed = ", the first level packed in one word" * bool(choice.chunk)
        blocks = f", in blocks of {choice.block}" * bool(choice.block)
        return code.program(f"Running sums {choice.packing.value}{packed}{blocks}.")

    def _names(self, stem: str, lowest: int = 0) -> list[str]:
        return [f"{stem}{k}" for k in range(self.degree + 1 - lowest)]

    def _totals(self, level: int) -> list[str]:
        """The running sums, over blocks, of this level of each block."""
        return self._names(f"blocks{level}_", level)

    def _declare(self, name: str, span: Span, degree: int) -> None:
        self.spans[name] = span
        if degree <= self.whole_degree and not (INT32.holds(*span) or UINT32.holds(*span)):
            self.code.wide.add(name)

    def _in_blocks(self) -> None:
        """A short block goes first, where it is the same as a full one that starts with zeros."""
        block = self.choice.block
        count, short = divmod(self.even, block)
        if count <= self.degree:
            raise UnfitError
        for level in range(self.degree + 1):
            span = _climbed(self.plan.signal.range, block, level)
            for k, name in enumerate(self._totals(level)):
                self._declare(name, _climbed(span, count + bool(short), k), level + k)
        self._run(range(short))
        self._in_rounds(range(short, self.even), [name for name in self.spans if name not in self.levels])

    def _over_blocks(self, weights: Sequence[int], degree: int) -> Terms:
        """The polynomial with these weights, from the running sums over blocks."""
        block = self.choice.block
        ends = range(self.even - degree * block, self.even + 1, block)
        factors = [level_factors(weights[end - block : end], degree) for end in ends]
        return [
            term
            for level, over_blocks in enumerate(zip(*factors, strict=True))
            for term in zip(level_factors(over_blocks, degree - level), self._totals(level), strict=False)
        ]

    def _in_rounds(self, indices: range, carried: Sequence[str]) -> None:
        code, step = self.code, self.choice.step
        # With a stride, a last round would move the cursor beyond the buffer.
        rounds = (len(indices) - (self.plan.stride > 1)) // step
        rounds *= rounds > 1
        if rounds:
            for name in carried:
                if name not in code.spans:
                    code.set(name, 0, wide=name in code.wide)
            with code.repeating(rounds, {FORWARD: step}, {name: self.spans[name] for name in carried}):
                self._run(indices[:step])
        self._run(indices[rounds * step :])

    def _run(self, indices: range) -> None:
        if not self.choice.block:
            self._singly(indices, self.levels)
            return
        names = self._names("block")
        for first in range(0, len(indices), self.choice.block):
            self._block(indices[first : first + self.choice.block], self.choice.block, names)
            for level, name in enumerate(names):
                self._climb(self._totals(level), name)

    def _block(self, indices: range, step: int, names: list[str]) -> None:
        """The levels of these samples alone, in words."""
        code = self.code
        if code.wide.intersection(names):
            raise UnfitError
        code.forget(*names)
        if not self.paired or len(indices) <= 2 * self.degree + 1:
            self._singly(indices, names)
            return
        for k, level in enumerate(Paired(code, self.degree, self.choice.chunk).levels(indices, step, names)):
            code.named(names[k], level, known=_climbed(self.plan.signal.range, len(indices), k))

    def _singly(self, indices: range, names: list[str]) -> None:
        code = self.code
        if self.choice.packing is Packing.UNPACKED:
            if indices.start % 2 and indices:
                raise UnfitError
            for index in indices[: len(indices) - len(indices) % 2 : 2]:
                pair = code.pair(index)
                self._climb(names, code.lane(pair, high=False))
                self._climb(names, code.lane(pair, high=True))
            indices = indices[len(indices) - len(indices) % 2 :]
        for index in indices:
            self._climb(names, code.sample(index))

    def _climb(self, names: list[str], value: Value) -> None:
        for name in names:
            climb(self.code, [name], value)
            if name in self.spans:
                self.code.spans[name] = self.spans[name]
            value = name
