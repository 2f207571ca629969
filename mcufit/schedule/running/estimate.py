"""A top level of more than 32 bits, summed in one word.

Now and then the level below it, shifted down, is added to an estimate. That stays within 2**31 of the top
level, which is enough to tell the high word from the low.
"""

from itertools import accumulate
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.exact.interval import Interval, fits_word, plus, span_of, times
from mcufit.exact.types import INT32
from mcufit.ir.builder import Builder, Terms, Value
from mcufit.schedule.running.levels import climbed, started

ESTIMATE = "estimate"


class Estimate(NamedTuple):
    """Of that level, which stops at `end`, from the level below at every `spacing` samples: an even number."""

    samples: Interval
    level: int
    end: int
    spacing: int

    @property
    def counts(self) -> range:
        """After how many samples it is added to: in the middle of the steps that each add stands for."""
        last = self.end - self.spacing // 2 + 1
        return range(last - last % 2, 0, -self.spacing)

    @property
    def shift(self) -> int:
        low, high = climbed(self.samples, self.end + self.spacing, self.level)
        return max(1, max(-low, high).bit_length() - 30)

    def unshifted(self, count: int) -> Interval:
        """The span of what it has taken up to that count, had none of it been shifted."""
        spans = [climbed(self.samples, each, self.level - 1) for each in self.counts if each <= count]
        return sum(low for low, _ in spans), sum(high for _, high in spans)

    @property
    def span(self) -> Interval:
        low, high = self.unshifted(self.end)
        return (low >> self.shift) - len(self.counts), high >> self.shift

    @property
    def miss(self) -> Interval | None:
        """The span of the level less spacing · estimate · 2**shift."""
        counts = self.counts
        weights = [1 - self.spacing * (count in counts) for count in range(self.end, 0, -1)]
        for _ in range(self.level):
            weights = list(accumulate(weights))
        dropped = times((0, (1 << self.shift) - 1), (0, self.spacing * len(counts)))
        return plus(span_of(weights, *self.samples), dropped)

    def note(self, code: Builder, below: str, count: int, *, looping: bool) -> None:
        """On Armv6-M a shift takes a cycle, so the first few share one for as long as their sum fits."""
        if looping or code.isa is not Isa.BASELINE or not fits_word(self.unshifted(count)):
            code.add(ESTIMATE, code.so_far(ESTIMATE), 1, code.bits(below, self.shift))
            return
        code.define(code.add(ESTIMATE, code.so_far(ESTIMATE), 1, below), self.unshifted(count))
        if count == self.counts[0] or not fits_word(self.unshifted(count + self.spacing)):
            code.named(ESTIMATE, code.bits(ESTIMATE, self.shift))

    def parts(self, code: Builder, top: str) -> dict[Value, Terms]:
        """The level as two exact words. With no quick long multiply, their factors are powers of two."""
        started(code, [ESTIMATE])
        factor, estimate = self.spacing << self.shift, code.named(ESTIMATE, ESTIMATE, known=self.span)
        if code.isa is not Isa.DSP:
            factor, estimate = 1 << self.shift, code.add("scaled", 0, self.spacing, estimate)
        return {top: [(factor, estimate), (1, code.define(code.add("miss", top, -factor, estimate), self.miss))]}


def widest_spacing(samples: Interval, level: int, length: int, most: int) -> int:
    """The largest spacing, up to `most`, at which the estimate is close enough. Zero if there is none."""
    for spacing in range(most - most % 2, 0, -2):
        misses = (Estimate(samples, level, end, spacing).miss for end in range(length - level, length + 1))
        if all(miss and INT32.holds(*miss) for miss in misses):
            return spacing
    return 0
