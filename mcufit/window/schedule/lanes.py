"""Running sums of unsigned pairs, kept side by side in one word for as long as neither lane overflows.

A chunk of words is summed from both ends towards a point inside it, which keeps its levels small. A level
that outgrows its lanes goes on as two sums: of whole words, low + 65536 · high, and of the high lanes alone.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.fixed.types import UINT16
from mcufit.window.schedule.builder import UnfitError, Value, fits, is_power_of_two, plus
from mcufit.window.schedule.levels import Levels, started
from mcufit.window.schedule.reader import FORWARD, Reader


class Chunk(NamedTuple):
    """Its number of words, of which the last are summed `backward`."""

    words: int
    backward: int = 0

    def ends(self, degree: int) -> list[int]:
        """Each level leaves out one more word than the one below, on the side that has more."""
        ends = [self.words - self.backward]
        for level in range(degree):
            ends.append(ends[-1] - (ends[-1] > self.words - ends[-1] - level))
        return ends


class LaneLevels(NamedTuple):
    """Levels over words: of both lanes together, and of the high lane, which holds the odd samples."""

    both: Levels
    odd: Sequence[Value]


def both_lanes(code: Reader, target: str, words: str, odd: Value) -> str:
    """The total of both lanes, from that of whole words and that of their high lanes."""
    return code.add(target, code.add(target, words, 1, odd), -(1 << 16), odd)


class Lanes:
    """The levels of one run of words. Only those of a line, or of a mean, can take several chunks."""

    def __init__(self, code: Reader, degree: int, chunk: Chunk) -> None:
        if code.plan.signal.low < 0:
            raise UnfitError
        self.code, self.degree, self.chunk = code, degree, chunk
        self.totals = [f"total{k}" for k in range(degree + 1)]
        self.odd: dict[str, str] = {}  # the sums that have outgrown their lanes, and their high lanes' sums
        self.earlier = "earlier"  # level 0, summed over the chunks before the last
        self.scaled = is_power_of_two(chunk.words) and code.isa is not Isa.BASELINE
        self._forget(*self.totals, self.earlier, "gathered")

    def levels(self, starts: range, step: int) -> LaneLevels:
        """Sum the words that start at these samples, `step` samples to a round of a loop."""
        code, size = self.code, self.chunk.words
        if len(starts) <= self.degree or (len(starts) > size and self.degree > 1):
            raise UnfitError
        # A short chunk goes first, where it is the same as a full one that starts with zeros.
        short = len(starts) % size
        self._chunks(starts[:short])
        rounds = (len(starts) - short) // (step // 2)
        rounds *= rounds > 1
        if rounds:
            carried = self.totals + [self.earlier] * (self.degree > 0 and not self.scaled)
            started(code, carried)
            carried += [self._split(name) for name in carried]
            with code.repeating(rounds, {FORWARD: step}, dict.fromkeys(carried)):
                self._chunks(starts[short : short + step // 2])
        self._chunks(starts[short + rounds * step // 2 :])
        if self.earlier in code.spans:
            self._join(self.totals[1], self.earlier, size)
        started(code, self.totals)
        both = [self._both(f"both{k}", name) for k, name in enumerate(self.totals)]
        ends = [len(starts) - size + end for end in self.chunk.ends(self.degree)]
        return LaneLevels(Levels(both, ends), [self._high(name) for name in self.totals])

    def _chunks(self, starts: range) -> None:
        code, size = self.code, self.chunk.words
        for first in range(0, len(starts), size):
            if self.degree and self.totals[0] in code.spans:
                self._join(
                    *(self.totals[1], self.totals[0], size) if self.scaled else (self.earlier, self.totals[0])
                )
            words = starts[first : first + size]
            ends = [
                max(0, end - size + len(words)) if len(words) >= self.chunk.backward else 0
                for end in self.chunk.ends(self.degree)
            ]
            tails = [min(len(words), size - end - k) for k, end in enumerate(self.chunk.ends(self.degree))]
            older = self._arm("rising", (code.pair(start) for start in words[: ends[0]]), ends, 1)
            newer = self._arm("falling", self._from_the_end(words[ends[0] :]), tails, -1)
            if older and newer:
                self._join(older, newer)
            self._join(self.totals[0], older or newer)

    def _from_the_end(self, starts: range) -> Iterator[str]:
        """Armv6-M's cursor is at the first of them, from where a few can come in one LDM."""
        near = 3 if self.code.isa is Isa.BASELINE else 0
        yield from (self.code.pair(start) for start in reversed(starts[near:]))
        yield from reversed([self.code.pair(start) for start in starts[:near]])

    def _arm(self, stem: str, words: Iterator[str], counts: Sequence[int], sign: int) -> str:
        """Each level takes its count of the words. The higher ones go to the totals; returns level 0, if any."""
        code = self.code
        names = [f"{stem}{k}" for k in range(self.degree + 1)]
        self._forget(*names)
        for place, word in zip(count(), words):
            for k, (name, value) in enumerate(zip(names, [word, *names], strict=False)):
                if place < counts[k]:
                    if 0 < k == self.degree and name in code.spans and not self._packs(name, value):
                        self._join(self.totals[k], name, sign**k)
                        self._forget(name)
                    self._join(name, value)
        for k, name in enumerate(names):
            if k and name in code.spans:
                self._join(self.totals[k], name, sign**k)
        return names[0] if names[0] in code.spans else ""

    def _join(self, name: str, value: str, factor: int = 1) -> None:
        """name += factor · value."""
        code = self.code
        if name not in code.spans and factor == 1 and value not in self.odd:
            code.copied(name, value)
        elif factor == 1 and self._packs(name, value):
            code.packed(name, name, value)
        else:
            odd = self._split(name)
            code.add(name, code.so_far(name), factor, value)
            code.add(odd, code.so_far(odd), factor, self._high(value))

    def _packs(self, name: str, value: str) -> bool:
        spans = self.code.lane_spans
        return fits(plus(spans.get(name), spans[value]), UINT16)

    def _split(self, name: str) -> str:
        code = self.code
        if name not in self.odd:
            if code.lane_spans.get(name):
                code.named(f"odd_{name}", code.lane(name, high=True))
            elif name in code.spans:
                code.set(f"odd_{name}", 0)
            self.odd[name] = f"odd_{name}"
        return self.odd[name]

    def _high(self, name: str) -> Value:
        return self.code.lane(name, high=True) if self.code.lane_spans[name] else self._split(name)

    def _both(self, target: str, name: str) -> Value:
        code = self.code
        if code.lane_spans[name]:
            return code.add(target, code.named(target, code.lane(name, high=False)), 1, self._high(name))
        return both_lanes(code, target, name, self._high(name))

    def _forget(self, *names: str) -> None:
        for name in names:
            self.code.forget(name, f"odd_{name}")
            self.odd.pop(name, None)
