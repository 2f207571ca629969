"""Running sums over words of two samples, so that one add serves an even sample and an odd one.

Each level has two variables: `both`, of the two lanes together, and `odd`, of the high lane alone. The DSP
extension adds two signed lanes in one instruction. Otherwise whole words are summed, low + 65536 · high, and
the high lanes' part is taken out at the end.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, product
from math import comb

from mcufit.cores import Isa
from mcufit.exact.types import INT16, UINT16
from mcufit.fits.window.plan import WindowPlan
from mcufit.ir.builder import Terms, UnfitError, Value
from mcufit.schedule.reader import Reader
from mcufit.schedule.running.lanes import ApartLevels, LaneLevels, both_lanes, low_lane
from mcufit.schedule.running.levels import Climber, factors, in_rounds, weight


def is_dual(plan: WindowPlan, isa: Isa | None) -> bool:
    """Whether one instruction can add both lanes of a pair."""
    return isa is Isa.DSP and INT16.holds(*plan.signal.range)


def lane_capacity(plan: WindowPlan, isa: Isa | None) -> int:
    """How many words the two lanes of one word can sum."""
    low, high = plan.signal.range
    if is_dual(plan, isa):
        return UINT16.high // (max(high, 0) - min(low, 0))
    return UINT16.high // high if low >= 0 else 0


def sample_levels(lanes: LaneLevels, ends: Sequence[int] | None) -> list[tuple[Sequence[int], Sequence[Terms]]]:
    """Ways to the levels over samples, and their ends: these, or else any that take the fewest operations."""

    def ways(level: int, end: int) -> Iterator[tuple[int, Terms]]:
        even, odd = (
            factors([weight(level, end, 2 * word + lane) for word in range(level + 1)], lanes.ends[: level + 1])
            for lane in (0, 1)
        )
        higher: list[tuple[int, Value | None]] = [
            (even[k] * share, value) for k in range(1, level + 1) for share, value in lanes.both[k]
        ]
        higher += [(odd[k] - even[k], lanes.odd[k]) for k in range(1, level)]
        both = lanes.both[0][0][1]
        for lane, factor, other in (
            (lanes.odd[0] if level else None, odd[0], even[0]),
            (lanes.even, even[0], odd[0]),
        ):
            if lane or factor == other:
                terms = [(other, both), (factor - other, lane), *higher]
                yield end, [(factor, value) for factor, value in terms if factor and value]

    def operations(way: tuple[int, Terms]) -> int:
        return sum(abs(factor).bit_count() for factor, _ in way[1])

    cheapest = []
    for level, middle in enumerate(2 * end for end in lanes.ends):
        near = ends[level : level + 1] if ends else range(middle - level, middle + level + 1)
        options = [way for end in near for way in ways(level, end)]
        fewest = min(map(operations, options))
        cheapest.append(list({way[0]: way for way in options if operations(way) == fewest}.values())[:2])
    return [([end for end, _ in way], [terms for _, terms in way]) for way in islice(product(*cheapest), 4)]


class Paired:
    """The levels of one run of words. With a `chunk`, level 0 is packed in one word for that many at a time."""

    def __init__(self, code: Reader, degree: int, chunk: int, *, in_twos: bool, is_apart: bool = False) -> None:
        self.code, self.degree, self.chunk = code, degree, chunk
        self.dual = is_dual(code.plan, code.isa)
        self.both = [f"both{k}" for k in range(degree + 1)]
        self.odd = [f"odd{k}" for k in range(degree + (is_apart or not self.dual))]
        if not self.dual and code.plan.signal.low < 0:
            raise UnfitError
        code.forget(*self.both, *self.odd)
        # Words enter at level 0, or, if that is packed, the lanes at level 1. A dual add serves where they enter.
        first = int(chunk > 0)
        self.climbers = [
            Climber(code, names, {}, in_twos=in_twos)
            for names in (self.odd[first:], self.both[first + self.dual :])
        ]
        self.lane_start = 0

    def levels(self, starts: range, step: int) -> LaneLevels:
        """Sum the words that start at these samples, `step` samples to a round of a loop."""
        code, (ends, offsets) = self.code, self._sum(starts, step)
        both: list[Terms] = [
            [(1, code.combine(name, [(1, name)], -2 * offsets[k]))]
            if self.dual
            else both_lanes(code, name, name, self.odd[k], top=0 < k == self.degree)
            for k, name in enumerate(self.both)
        ]
        odd = [code.combine(name, [(1, name)], -offsets[k]) for k, name in enumerate(self.odd)]
        return LaneLevels(ends, both, odd)

    def apart(self, starts: range, step: int) -> ApartLevels:
        """The same, where each lane is a signal of its own. It must have been made `is_apart`."""
        code, (ends, offsets) = self.code, self._sum(starts, step)
        high = [code.combine(name, [(1, name)], -offsets[k]) for k, name in enumerate(self.odd)]
        low: list[Terms] = [
            [(1, code.combine(name, [(1, name)], -2 * offsets[k])), (-1, high[k])]
            if self.dual
            else low_lane(name, high[k])
            for k, name in enumerate(self.both)
        ]
        return ApartLevels(ends, low, [[(1, each)] for each in high])

    def _sum(self, starts: range, step: int) -> tuple[list[int], list[int]]:
        """Fills the levels, and returns their ends and their `_offsets`."""
        code, words = self.code, len(starts)
        if words <= self.degree:
            raise UnfitError
        low, high = (end * min(self.chunk, words) for end in code.plan.signal.range)
        if self.dual and not INT16.holds(low, high):
            self.lane_start = INT16.low - min(low, 0)  # signed lanes hold twice as much from their bottom
            code.constant_lanes("floor", self.lane_start)
        in_rounds(code, starts, step, self._run, dict.fromkeys(self.both + self.odd))
        for climber in self.climbers:
            climber.close()
        ends = [words] * len(self.both)
        ends[-1] -= bool(self.chunk) and self.degree == 1
        return ends, self._offsets(words, ends)

    def _run(self, starts: range) -> None:
        if self.chunk:
            for first in range(0, len(starts), self.chunk):
                self._packed(starts[first : first + self.chunk])
            return
        for index in starts:
            self._enter(self.code.pair(index), 0)
        for climber in self.climbers:
            climber.settle()

    def _enter(self, word: str, level: int) -> None:
        """Add a word's lanes to this level, and climb from there."""
        if level < len(self.odd):
            self.climbers[0].step(self.code.lane(word, high=True))
        if level < len(self.both):
            self.climbers[1].step(self._dual(self.both[level], word, "ones") if self.dual else word)

    def _dual(self, name: str, word: str, weights: str) -> str:
        return self.code.dual(name, self.code.so_far(name) or None, word, weights)

    def _packed(self, starts: range) -> None:
        code = self.code
        code.forget("lanes")
        for index in starts:
            word = code.pair(index)
            if "lanes" in code.spans or self.lane_start:
                code.packed("lanes", "lanes" if "lanes" in code.spans else "floor", word)
            else:
                code.copied("lanes", word)
            # A line's top level stops a word early, and so in every chunk.
            if self.degree != 1 or index != starts[-1]:
                self._enter("lanes", 1)
        # Earlier chunks' total belonged under each of this chunk's words.
        for names in (self.both, self.odd):
            for k, name in enumerate(names):
                if k and names[0] in code.spans:
                    code.add(name, name, comb(len(starts) + k - 1, k), names[0])
        if self.odd:
            code.add(self.odd[0], code.so_far(self.odd[0]), 1, code.lane("lanes", high=True))
        if self.dual:
            self._dual(self.both[0], "lanes", "ones")
        else:
            code.add(self.both[0], code.so_far(self.both[0]), 1, "lanes")

    def _offsets(self, words: int, ends: Sequence[int]) -> list[int]:
        """The constant that each level of one lane has gathered from the lanes' start."""
        firsts = range(0, words, self.chunk) if self.lane_start else ()
        return [self.lane_start * sum(weight(k, end, word) for word in firsts) for k, end in enumerate(ends)]
