"""Powers of two, and rounding that keeps a bound a bound."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context, Decimal
from fractions import Fraction
from math import isqrt

from mcufit.exact.interval import Interval


def floor_log2(value: Fraction) -> int:
    """The largest k with 2**k <= value, which must be positive."""
    guess = value.numerator.bit_length() - value.denominator.bit_length()
    return guess if power_of_two(guess) <= value else guess - 1


def ceil_log2(value: Fraction) -> int:
    """The smallest k with 2**k >= value, which must be positive."""
    return -floor_log2(1 / value)


def power_of_two(exponent: int) -> Fraction:
    return Fraction(1 << exponent) if exponent >= 0 else Fraction(1, 1 << -exponent)


def nearest(numerator: int, denominator: int) -> int:
    """The quotient rounded to nearest, with ties away from zero so that opposite values stay opposite."""
    magnitude = (2 * abs(numerator) + denominator) // (2 * denominator)
    return magnitude if numerator >= 0 else -magnitude


def round_up(bound: Fraction, digits: int = 4) -> Fraction:
    """The bound as a short decimal that is no smaller."""
    context = Context(prec=digits, rounding=ROUND_CEILING)
    return Fraction(context.divide(Decimal(bound.numerator), Decimal(bound.denominator)))


def root_above(value: Fraction) -> Fraction:
    """The square root, rounded up in about its 32nd bit."""
    if not value:
        return value
    step = power_of_two(floor_log2(value) // 2 - 32)
    return (isqrt(int(value / step**2)) + 1) * step


def norm(values: Iterable[Fraction]) -> Fraction:
    return root_above(sum((value * value for value in values), Fraction(0)))


@dataclass(frozen=True)
class Scaling:
    """(value · multiplier + offset) / 2**shift, rounded to nearest."""

    multiplier: int
    shift: int
    offset: int = 0

    @property
    def addend(self) -> int:
        return self.offset + ((1 << self.shift) >> 1)

    def __call__(self, value: int) -> int:
        return (value * self.multiplier + self.addend) >> self.shift

    def span(self, ends: Iterable[int]) -> Interval:
        least, most = sorted(map(self, ends))
        return least, most

    def error(self, size: Fraction | int, factor: Fraction, offset: Fraction = Fraction(0)) -> Fraction:
        """How far it is from value · factor + offset before it rounds, for values up to ±size."""
        one = 1 << self.shift
        return (abs(self.multiplier - factor * one) * size + abs(self.offset - offset * one)) / one
