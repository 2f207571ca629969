"""Polynomial sums with no multiplies a sample: level0 += y; level1 += level0; and so on up."""

from collections.abc import Sequence
from enum import Enum
from math import comb
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.fixed.types import INT16, INT32, UINT16, UINT32
from mcufit.window.plan import Plan, Span
from mcufit.window.schedule.builder import UnfitError, Value
from mcufit.window.schedule.ops import Program
from mcufit.window.schedule.reader import FORWARD, Reader
from mcufit.window.structure import level_factors, level_weights


class Packing(Enum):
    """How samples enter the running sums."""

    SINGLE = "one sample at a time"
    UNPACKED = "two samples to a load"
    PAIRED = "over even and odd samples side by side"
    PACKED = "over even and odd samples side by side, the first level packed in one word"


class Running(NamedTuple):
    """`step` samples make one round of the loop. With `merging`, each round is summed apart and merged in."""

    packing: Packing
    step: int
    merging: bool = False


def packed_capacity(plan: Plan, isa: Isa | None) -> int:
    """How many samples the two lanes of one word can sum."""
    low, high = plan.signal.range
    if isa is Isa.DSP:
        return 2 * (UINT16.high // (max(high, 0) - min(low, 0)))
    return 2 * (UINT16.high // high) if low >= 0 else 0


def running_sums(plan: Plan, isa: Isa | None, choice: Running) -> Program:
    return _Running(plan, isa, choice).build()


class _Running:
    def __init__(self, plan: Plan, isa: Isa | None, choice: Running) -> None:
        assert plan.degree is not None
        self.code = Reader(plan, isa)
        self.plan, self.choice, self.degree = plan, choice, plan.degree
        self.levels = [f"level{k}" for k in range(plan.degree + 1)]
        self.spans = [self._span(plan.length, k) for k in range(plan.degree + 1)]
        # A narrow sum needs its levels only modulo 2**32. A wide one needs them whole.
        needed = max((total.degree or 0 for total in plan.sums if total.wide), default=-1)
        self.wide = [
            k <= needed and not (INT32.holds(*span) or UINT32.holds(*span)) for k, span in enumerate(self.spans)
        ]
        self.paired = choice.packing in (Packing.PAIRED, Packing.PACKED)

    def build(self) -> Program:
        code, plan, (packing, step, merging) = self.code, self.plan, self.choice
        code.point(FORWARD, 0)
        if self.paired and code.isa is Isa.DSP:
            code.constant_lanes("ones", 1)
            if code.lane_bias:
                code.constant_lanes("bias", code.lane_bias)
        # With a stride, a last round would move the cursor beyond the buffer.
        rounds = (plan.length - (plan.stride > 1)) // step
        rounds *= rounds > 1
        done = rounds * step
        if merging or self.paired:
            done = self._in_blocks(rounds)
        elif rounds:
            self._clear()
            with code.repeating(rounds, {FORWARD: step}, self._carried()):
                self._singly(range(step), self.levels)
        self._singly(range(done, plan.length), self.levels)
        for total in plan.sums:
            terms = list(zip(level_factors(total.weights, total.degree or 0), self.levels, strict=False))
            code.store(total, code.combine(f"sum_{total.name}", terms, total.start, wide=total.wide))
        blocks = f", in blocks of {step}" if merging and rounds else ""
        return code.program(f"Running sums, {packing.value}{blocks}.")

    def _span(self, length: int, level: int) -> Span:
        """The span of a level after this many samples, or fewer."""
        count = comb(length + level, level + 1)
        return min(0, self.plan.signal.low * count), max(0, self.plan.signal.high * count)

    def _carried(self) -> dict[str, Span | None]:
        return dict(zip(self.levels, self.spans, strict=True))

    def _clear(self) -> None:
        for level, wide in zip(self.levels, self.wide, strict=True):
            self.code.set(level, 0, wide=wide)

    def _climb(self, names: Sequence[str], value: Value) -> None:
        """Add the value to the first name, that to the second, and so on. A new name starts from zero."""
        code = self.code
        for k, name in enumerate(names):
            wide = names is self.levels and self.wide[k]
            value = code.add(name, name if name in code.spans else 0, 1, value, wide=wide)
            if names is self.levels:
                code.spans[name] = self.spans[k]

    def _singly(self, indices: range, names: Sequence[str]) -> None:
        code = self.code
        pairs = len(indices) // 2 if self.choice.packing is Packing.UNPACKED else 0
        for index in indices[: 2 * pairs : 2]:
            pair = code.pair(index)
            self._climb(names, code.lane(pair, high=False))
            self._climb(names, code.lane(pair, high=True))
        for index in indices[2 * pairs :]:
            self._climb(names, code.sample(index))

    def _in_blocks(self, rounds: int) -> int:
        """Sum blocks and merge them into the levels. Returns how many samples that covers."""
        code, (_, step, merging) = self.code, self.choice
        length = self.plan.length - self.plan.length % 2 * self.paired
        if not merging:
            self._merge(self._block(range(length), rounds), length)
            return length
        if rounds:
            self._clear()
            with code.repeating(rounds, {FORWARD: step}, self._carried()):
                self._merge(self._block(range(step)), step)
        rest = range(rounds * step, length)
        if len(rest) <= 2 * (self.degree + 2):
            return rest.start
        self._merge(self._block(rest), len(rest))
        return length

    def _merge(self, block: Sequence[Value], length: int) -> None:
        """Move the levels on by `length` samples of zero, and add the block's own."""
        code = self.code
        started = self.levels[0] in code.spans
        for k in reversed(range(len(self.levels))):
            earlier = [(comb(length + k - j - 1, k - j), self.levels[j]) for j in range(k, -1, -1) if started]
            value = code.combine(self.levels[k], [*earlier, (1, block[k])], wide=self.wide[k])
            code.named(self.levels[k], value, wide=self.wide[k], known=self.spans[k])

    def _block(self, indices: range, rounds: int = 0) -> list[Value]:
        """The levels of these samples alone."""
        code = self.code
        for name in [name for name in code.spans if name.startswith(("block", "both", "odd", "lanes"))]:
            del code.spans[name]
        names = [f"block{k}" for k in range(len(self.levels))]
        if not self.paired:
            self._singly(indices, names)
            return list(names)
        words = len(indices) // 2
        if words <= self.degree:
            raise UnfitError
        parts, offsets = self._side_by_side(indices, rounds)
        block: list[Value] = []
        for k, name in enumerate(names):
            weights = level_weights(len(indices), k)
            even, odd = level_factors(weights[0::2], k), level_factors(weights[1::2], k)
            terms = [(even[j], parts[f"both{j}"]) for j in range(k + 1)]
            terms += [(odd[j] - even[j], parts[f"odd{j}"]) for j in range(k)]
            constant = -sum((even[j] + odd[j]) * offsets[j] for j in range(k + 1))
            value = code.combine(name, terms[::-1], constant)
            block.append(code.named(name, value, known=self._span(len(indices), k)))
        return block

    def _side_by_side(self, indices: range, rounds: int) -> tuple[dict[str, Value], list[int]]:
        """Running sums over words: `both` of the two lanes together, and `odd` of the high lane.

        Also returns the constant that each level of one lane carries.
        """
        code, words = self.code, len(indices) // 2
        packed, dual = self.choice.packing is Packing.PACKED, code.isa is Isa.DSP
        both = [f"both{k}" for k in range(packed, self.degree + 1)]
        odd = [f"odd{k}" for k in range(packed, self.degree + (not dual))]
        low, high = self.plan.signal.range
        if not dual and low < 0:
            raise UnfitError
        start = 0
        if packed and dual and not INT16.holds(low * words, high * words):
            start = INT16.low - min(low, 0) * words
            code.constant_lanes("lanes", start)

        def take(index: int) -> None:
            word = code.signed_pair(index) if dual and not packed else code.pair(index)
            if packed:
                word = code.packed("lanes", "lanes", word) if "lanes" in code.spans else self._first(word)
            if both and dual:
                self._climb(both[1:], code.dual(both[0], both[0] if both[0] in code.spans else None, word, "ones"))
            elif both:
                self._climb(both, word)
            if odd:
                self._climb(odd, code.lane(word, high=True))

        if rounds:
            if packed:
                raise UnfitError
            for name in both + odd:
                code.set(name, 0)
            with code.repeating(rounds, {FORWARD: self.choice.step}, dict.fromkeys(both + odd)):
                for index in indices[: self.choice.step : 2]:
                    take(index)
        for index in indices[rounds * self.choice.step :: 2]:
            take(index)

        parts: dict[str, Value] = {name: name for name in both + odd}
        if not dual:
            for name, upper in zip(both, odd, strict=True):  # whole words were summed: low + 65536 · high
                code.add(name, code.add(name, name, 1, upper), -(1 << 16), upper)
        if packed:
            parts["odd0"] = code.lane("lanes", high=True)
            if dual:
                parts["both0"] = code.dual("both0", None, "lanes", "ones")
            else:
                parts["odd0"] = code.named("odd0", parts["odd0"])
                parts["both0"] = code.add("both0", "odd0", 1, code.lane("lanes", high=False))
        bias = code.lane_bias if dual and not packed else 0
        offsets = [start * comb(words - 1 + k, k) - bias * comb(words + k, k + 1) for k in range(self.degree + 1)]
        return parts, offsets

    def _first(self, word: str) -> str:
        self.code.add("lanes", 0, 1, word)
        return self.code.define("lanes", None, lanes=self.code.lane_spans[word])
