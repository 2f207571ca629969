"""The covariance of two signals' samples, from exact sums."""

from dataclasses import dataclass
from fractions import Fraction
from math import ceil, isqrt

from mcufit.errors import McufitError
from mcufit.exact.interval import Interval
from mcufit.exact.types import INT64
from mcufit.outputs.graph.parts import LeafFacts, Supply
from mcufit.outputs.graph.ranges import NEGLIGIBLE, Range
from mcufit.spec.channel import Channel


@dataclass(frozen=True)
class Covariance:
    """The integer n·Σ v·i − Σv·Σi, in counts."""

    names: tuple[str, ...]
    signals: tuple[Channel, ...]
    length: int
    kept: tuple[Fraction, Fraction] | None = (
        None  # its size and error, as it stands for power() of the kept frames
    )

    def __post_init__(self) -> None:
        if not INT64.holds(*self.products):
            cause = f"the sum of {self.length} products of {' and '.join(self.names)} can pass 64 bits"
            raise McufitError(cause, "Narrow their ranges, or use fewer samples.")

    @property
    def products(self) -> Interval:
        """The span of Σ v·i."""
        v, i = self.signals
        ends = [self.length * a * b for a in v.range for b in i.range]
        return min(ends), max(ends)

    @property
    def span(self) -> Interval:
        v, i = self.signals
        most = self.length**2 * (v.high - v.low) * (i.high - i.low) // 4
        if self.kept:
            most = max(most, ceil(self.kept[0] / abs(self.step)))
        return 0 if self.names[0] == self.names[1] else -most, most

    @property
    def step(self) -> Fraction:
        return self.signals[0].scale * self.signals[1].scale / self.length**2

    @property
    def facts(self) -> LeafFacts:
        """Its default error is the noise from rounding one signal to counts, with the other at its largest."""
        grain, widest = abs(self.step) * self.length**2, max(each.high - each.low for each in self.signals)
        noise = grain * widest / 2 / (isqrt(12 * self.length) + 1)
        return LeafFacts(Range.of(*(end * self.step for end in self.span)), noise, grain)

    @property
    def supply(self) -> Supply:
        """The error covers the rows of `power_rows` that could not be told from zero."""
        is_checked = all(signal.checked for signal in self.signals)
        stored = None if is_checked else self.spanned_by_any_bits
        error = self.facts.range.size * NEGLIGIBLE + (self.kept[1] if self.kept else 0)
        return Supply(self.step, self.span, error, stored=stored)

    @property
    def spanned_by_any_bits(self) -> Interval:
        """Where counts break their promise: n times any sum, less the product of any two."""
        most = (self.length << 63) + (1 << 126)
        return INT64.span if INT64.holds(*self.span) else (-most, most)

    def value(self, products: int, totals: tuple[int, ...]) -> int:
        return self.length * products - totals[0] * totals[1]
