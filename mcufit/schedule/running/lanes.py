"""Running sums of unsigned pairs, kept side by side in one word for as long as neither lane overflows.

A chunk of words is summed from both ends towards a point inside it, which keeps its levels small. A level
that outgrows its lanes goes on as two sums: of whole words, low + 65536 · high, and of the high lanes alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.exact.interval import fits, plus
from mcufit.exact.types import UINT16
from mcufit.ir.builder import Terms, UnfitError, Value, is_power_of_two
from mcufit.schedule.reader import Reader
from mcufit.schedule.running.levels import in_rounds, rounds_in, started


class Chunk(NamedTuple):
    """Its number of words, and where each level ends. Level 0 sums the words from its end on backward."""

    words: int
    ends: tuple[int, ...] = ()


def chunk_of(words: int, degree: int, backward: int = 0, *, early: bool = False) -> Chunk:
    """Each level leaves out one more word, on the side that has more. If they are equal, `early` is the first."""
    ends = [words - backward]
    for level in range(degree):
        ends.append(ends[-1] - (ends[-1] + early > words - ends[-1] - level))
    return Chunk(words, tuple(ends))


class LaneLevels(NamedTuple):
    """Levels over words: of both lanes together, and of the high lane, which holds the odd samples.

    Level 0 may also be at hand for the `even` samples, and then need not be for the odd ones.
    """

    ends: Sequence[int]
    both: Sequence[Terms]
    odd: Sequence[Value | None]
    even: Value | None = None


class ApartLevels(NamedTuple):
    """The levels of each lane by itself."""

    ends: Sequence[int]
    low: Sequence[Terms]
    high: Sequence[Terms]


def low_lane(words: str, high: Value) -> Terms:
    """The total of the low lanes, from that of whole words and that of their high lanes."""
    return [(1, words), (-(1 << 16), high)]


def both_lanes(code: Reader, target: str, words: str, odd: Value, *, top: bool) -> Terms:
    """The total of both lanes, from that of whole words and that of their high lanes.

    The `top` level is read only once, so its last step is left to that reader.
    """
    terms: Terms = [(1, code.add(target, words, 1, odd)), (-(1 << 16), odd)]
    return terms if top else [(1, code.combine(target, terms))]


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
        self.merged = ""  # a total of both lanes together
        self._forget(*self.totals, self.earlier)

    def levels(self, starts: range, step: int) -> LaneLevels:
        """Sum the words that start at these samples, `step` samples to a round of a loop."""
        code, size = self.code, self.chunk.words
        if len(starts) <= size and self.degree and code.isa is Isa.BASELINE:
            self.merged = self.totals[-1]  # it takes a few more adds, and a register less
        ends = self._sum(starts, step)
        both = [self._both(f"both{k}", name, top=0 < k == self.degree) for k, name in enumerate(self.totals)]
        if self.earlier in code.spans:
            both[1] += [(size, code.combine("both_earlier", self._both("both_earlier", self.earlier, top=False)))]
        odd: list[Value | None] = [self._high(name) for name in self.totals[:-1]]
        even = "even_both0" if code.lane_spans[self.totals[0]] else None
        if even and odd and code.isa is not Isa.BASELINE:
            odd[0] = None  # it has no register of its own
        return LaneLevels(ends, both, odd, even)

    def apart(self, starts: range, step: int) -> ApartLevels:
        """The same, where each lane is a signal of its own."""
        code, ends = self.code, self._sum(starts, step)

        def lanes(name: str) -> tuple[Terms, Terms]:
            high = self._high(name)
            low: Terms = [(1, code.lane(name, high=False))] if code.lane_spans[name] else low_lane(name, high)
            return low, [(1, high)]

        levels = list(map(lanes, self.totals))
        if self.earlier in code.spans:
            for level, earlier in zip(levels[1], lanes(self.earlier), strict=True):
                level += [(factor * self.chunk.words, value) for factor, value in earlier]
        return ApartLevels(ends, [low for low, _ in levels], [high for _, high in levels])

    def _sum(self, starts: range, step: int) -> list[int]:
        """Fills the totals, and returns where each ends."""
        code, size = self.code, self.chunk.words
        if len(starts) <= self.degree or (len(starts) > size and self.degree > 1):
            raise UnfitError
        # A short chunk goes first, where it is the same as a full one that starts with zeros.
        short = len(starts) % size
        self._chunks(starts[:short])
        carried = self.totals + [self.earlier] * (self.degree > 0 and not self.scaled)
        if rounds_in(code, starts[short:], step):
            started(code, carried)
            carried += [self._split(name) for name in carried]
        in_rounds(code, starts[short:], step, self._chunks, dict.fromkeys(carried))
        started(code, self.totals)
        return [len(starts) - size + end for end in self.chunk.ends]

    def _chunks(self, starts: range) -> None:
        code, (size, ends), totals = self.code, self.chunk, self.totals
        for first in range(0, len(starts), size):
            if self.degree and totals[0] in code.spans:
                self._join(*(totals[1], totals[0], size) if self.scaled else (self.earlier, totals[0]))
            words = starts[first : first + size]
            rising = [max(0, end - size + len(words)) for end in ends]
            falling = [size - end - k for k, end in enumerate(ends)]
            older = self._arm("rising", words[: rising[0]], rising, 1)
            newer = self._arm("falling", words[rising[0] :][::-1], falling, -1)
            if older and newer:
                self._join(older, newer)
            self._join(totals[0], older or newer)

    def _arm(self, stem: str, starts: range, counts: Sequence[int], sign: int) -> str:
        """Each level takes its count of the words. The higher ones go to the totals; returns level 0, if any."""
        code = self.code
        names = [f"{stem}{k}" for k in range(self.degree + 1)]
        self._forget(*names)
        for place in range(counts[0] if starts else 0):
            # Where a short chunk has no more words, the levels above the first still climb.
            word = code.pair(starts[place]) if place < len(starts) else ""
            for k, (name, value) in enumerate(zip(names, [word, *names], strict=False)):
                if value and place < counts[k]:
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
        if name == self.merged and value not in self.odd:
            code.add(name, code.so_far(name), factor, self._high(value))
            code.add(name, name, factor, code.lane(value, high=False))
        elif name == self.merged:
            code.add(
                name, code.so_far(name), factor, code.combine("merging", self._both("merging", value, top=False))
            )
        elif name not in code.spans and factor == 1 and value not in self.odd:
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

    def _both(self, target: str, name: str, *, top: bool) -> Terms:
        code = self.code
        if name == self.merged:
            return [(1, name)]
        if code.lane_spans[name]:
            even = code.named(f"even_{target}", code.lane(name, high=False))
            return [(1, code.add(target, even, 1, self._high(name)))]
        return both_lanes(code, target, name, self._high(name), top=top)

    def _forget(self, *names: str) -> None:
        for name in names:
            self.code.forget(name, f"odd_{name}")
            self.odd.pop(name, None)
