"""Polynomial sums with no multiplies a sample: level0 += y; level1 += level0; and so on up."""

from collections.abc import Sequence
from enum import Enum
from math import comb
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.fixed.types import INT32, UINT32
from mcufit.window.plan import Plan, Span
from mcufit.window.schedule.builder import Value
from mcufit.window.schedule.ops import Program
from mcufit.window.schedule.paired import Paired, climb
from mcufit.window.schedule.reader import FORWARD, Reader
from mcufit.window.structure import level_factors

_HALF = 16


class Packing(Enum):
    """How samples enter the running sums."""

    SINGLE = "one sample at a time"
    UNPACKED = "two samples to a load"
    PAIRED = "of even and odd samples side by side"


class Running(NamedTuple):
    """`step` samples make one round of the loop; there is none unless the window holds two.

    Where levels outgrow a word, each `block` of samples is summed apart in words and then merged in: into
    64-bit levels, or with `halves`, into one set of levels for the blocks' high halves and one for their low.
    """

    packing: Packing
    step: int
    chunk: int = 0  # see `Paired`
    block: int = 0
    halves: bool = False


def running_sums(plan: Plan, isa: Isa | None, choice: Running) -> Program:
    return _Running(plan, isa, choice).build()


class _Running:
    def __init__(self, plan: Plan, isa: Isa | None, choice: Running) -> None:
        assert plan.degree is not None
        self.code = Reader(plan, isa)
        self.plan, self.choice, self.degree = plan, choice, plan.degree
        self.paired = choice.packing is Packing.PAIRED
        self.sets = [self._names(stem) for stem in (("upper", "lower") if choice.halves else ("level",))]
        self.levels = self.sets[0]
        self.spans = self._half_spans() if choice.halves else self._level_spans(plan.length, self.levels)
        # A narrow sum needs its levels only modulo 2**32. A wide one needs them whole.
        needed = max((total.degree or 0 for total in plan.sums if total.wide), default=-1)
        for name in self.levels[: needed + 1]:
            if not (choice.halves or INT32.holds(*self.spans[name]) or UINT32.holds(*self.spans[name])):
                self.code.wide.add(name)

    def build(self) -> Program:
        code, plan, choice = self.code, self.plan, self.choice
        code.point(FORWARD, 0)
        if self.paired and code.isa is Isa.DSP:
            code.constant_lanes("ones", 1)
            if code.lane_bias and not choice.chunk:
                code.constant_lanes("bias", code.lane_bias)
        if self.paired and not choice.block:
            even = plan.length - plan.length % 2
            self._merge(self._block(range(even), choice.step), even)
            self._singly(range(even, plan.length), self.levels)
        else:
            self._in_rounds()
        code.spans |= self.spans
        for total in plan.sums:
            factors, name = level_factors(total.weights, total.degree or 0), f"sum_{total.name}"
            terms: list[tuple[int, Value]] = list(zip(factors, self.levels, strict=False))
            if choice.halves:
                terms = [
                    (
                        1 << place,
                        code.combine(f"{names[0][:-1]}_{total.name}", list(zip(factors, names, strict=False))),
                    )
                    for place, names in zip((_HALF, 0), self.sets, strict=True)
                ]
            code.store(total, code.combine(name, terms, total.start, wide=total.wide))
        packed = ", the first level packed in one word" * bool(choice.chunk)
        blocks = f", in blocks of {choice.block}" * bool(choice.block)
        return code.program(f"Running sums {choice.packing.value}{packed}{blocks}.")

    def _names(self, stem: str) -> list[str]:
        return [f"{stem}{k}" for k in range(self.degree + 1)]

    def _level_spans(self, length: int, names: Sequence[str]) -> dict[str, Span]:
        """Each level's span after this many samples, or fewer."""
        low, high = self.plan.signal.range
        counts = (comb(length + k, k + 1) for k in range(len(names)))
        return {name: (min(0, low * n), max(0, high * n)) for name, n in zip(names, counts, strict=True)}

    def _half_spans(self) -> dict[str, Span]:
        """Spans that cover the merge of every block."""
        ends = [[0] * (self.degree + 1) for _ in range(3)]
        for block in self._blocks(range(self.plan.length)):
            spans = self._level_spans(len(block), self.levels).values()
            parts = [low >> _HALF for low, _ in spans], [high >> _HALF for _, high in spans], [0xFFFF] * len(spans)
            ends = [
                [
                    part[k] + sum(_carried(len(block), k - j) * end[j] for j in range(k + 1))
                    for k in range(len(end))
                ]
                for end, part in zip(ends, parts, strict=True)
            ]
        upper = zip(self.sets[0], zip(ends[0], ends[1], strict=True), strict=True)
        return dict(upper) | {name: (0, end) for name, end in zip(self.sets[1], ends[2], strict=True)}

    def _in_rounds(self) -> None:
        code, plan, step = self.code, self.plan, self.choice.step
        # With a stride, a last round would move the cursor beyond the buffer.
        rounds = (plan.length - (plan.stride > 1)) // step
        rounds *= rounds > 1
        if rounds:
            for name in self.spans:
                code.set(name, 0, wide=name in code.wide)
            with code.repeating(rounds, {FORWARD: step}, self.spans):
                self._run(range(step))
        self._run(range(rounds * step, plan.length))

    def _blocks(self, indices: range) -> list[range]:
        even = indices[: len(indices) - len(indices) % 2] if self.paired else indices
        blocks = [even[k : k + self.choice.block] for k in range(0, len(even), self.choice.block)]
        return [*blocks, indices[-1:]] if len(even) < len(indices) else blocks

    def _run(self, indices: range) -> None:
        if not self.choice.block:
            self._singly(indices, self.levels)
            return
        for block in self._blocks(indices):
            self._merge(self._block(block, len(block)), len(block))

    def _singly(self, indices: range, names: list[str]) -> None:
        code = self.code
        pairs = len(indices) // 2 if self.choice.packing is Packing.UNPACKED else 0
        for index in indices[: 2 * pairs : 2]:
            pair = code.pair(index)
            self._climb(names, code.lane(pair, high=False))
            self._climb(names, code.lane(pair, high=True))
        for index in indices[2 * pairs :]:
            self._climb(names, code.sample(index))

    def _climb(self, names: list[str], value: Value) -> None:
        for name in names:
            climb(self.code, [name], value)
            if name in self.spans:
                self.code.spans[name] = self.spans[name]
            value = name

    def _block(self, indices: range, step: int) -> list[str]:
        """The levels of these samples alone."""
        code, names = self.code, self._names("block")
        code.forget(*names)
        if not self.paired or len(indices) <= 2 * self.degree + 1:
            self._singly(indices, names)
            return names
        levels = Paired(code, self.degree, self.choice.chunk).levels(indices, step, names)
        spans = self._level_spans(len(indices), names)
        return [code.named(name, level, known=spans[name]) for name, level in zip(names, levels, strict=True)]

    def _merge(self, block: Sequence[str], length: int) -> None:
        """Move the levels on by `length` samples of zero, and add the block's own."""
        code = self.code
        started = self.levels[0] in code.spans
        for k in reversed(range(len(block))):
            parts: list[Value] = [block[k]]
            if self.choice.halves:
                parts = [code.bits(block[k], _HALF), code.bits(block[k], 0, _HALF)]
            for names, part in zip(self.sets, parts, strict=True):
                name, wide = names[k], names[k] in code.wide
                earlier = [(_carried(length, k - j), names[j]) for j in range(k, -1, -1) if started]
                code.named(
                    name, code.combine(name, [*earlier, (1, part)], wide=wide), wide=wide, known=self.spans[name]
                )


def _carried(length: int, levels_up: int) -> int:
    """What 1 in a level adds to the level that many higher, over this many samples."""
    return comb(length + levels_up - 1, levels_up)
