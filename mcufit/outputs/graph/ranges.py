"""Ranges of real numbers, and enclosures of the functions that have no exact value."""

from fractions import Fraction
from typing import NamedTuple

from flint import arb, ctx

from mcufit.exact.real import CONSTANT_BITS, midpoint, rational
from mcufit.exact.scale import floor_log2, power_of_two

ZERO, ONE = Fraction(0), Fraction(1)
VAST = power_of_two(3000)
"""A size that no word reaches. As an error, it says that a bound's conditions do not hold."""
_LARGEST_EXPONENT = 2100  # its exponential is past `VAST`
_KEPT_BITS = 128


class Range(NamedTuple):
    low: Fraction
    high: Fraction

    @classmethod
    def of(cls, *values: Fraction) -> "Range":
        return cls(min(values), max(values))

    @classmethod
    def around(cls, size: Fraction) -> "Range":
        return cls(-size, size)

    @property
    def size(self) -> Fraction:
        return max(-self.low, self.high)

    @property
    def least(self) -> Fraction:
        """The smallest size of a value in it."""
        return max(self.low, -self.high, ZERO)

    @property
    def width(self) -> Fraction:
        return self.high - self.low

    def times(self, other: "Range") -> "Range":
        return Range.of(*(a * b for a in self for b in other))

    def clamped(self, limits: "Range") -> "Range":
        """The overlap, or else the nearer limit."""
        return Range.of(*(min(max(end, limits.low), limits.high) for end in self))

    def shortened(self) -> "Range":
        return Range(-short_above(-self.low), short_above(self.high))


def short_above(value: Fraction) -> Fraction:
    """No less, in few enough digits that a long chain of operations stays quick. `VAST` stands for all past it."""
    if abs(value) >= VAST:
        return VAST if value > 0 else -VAST
    if value.denominator.bit_length() <= 2 * _KEPT_BITS:
        return value
    step = max(power_of_two(floor_log2(abs(value)) - _KEPT_BITS), 1 / VAST)
    return -(-value // step) * step


def enclosed(function: str, value: Fraction) -> Range:
    """Of sqrt, log or exp."""
    if function == "exp" and abs(value) > _LARGEST_EXPONENT:
        return Range(VAST, VAST) if value > 0 else Range(ZERO, 1 / VAST)
    with ctx.workprec(CONSTANT_BITS):
        ball = getattr(arb(rational(value)), function)()
        return Range(midpoint(ball.lower()), midpoint(ball.upper()))


def image(function: str, values: Range) -> Range:
    return Range(enclosed(function, values.low).low, enclosed(function, values.high).high)


with ctx.workprec(CONSTANT_BITS):
    PI = midpoint(arb.pi().upper())
LN2 = enclosed("log", Fraction(2)).high
NEGLIGIBLE = power_of_two(-100)
"""More than the relative error of these two, or of an enclosure, could add to any value that fits its words."""
