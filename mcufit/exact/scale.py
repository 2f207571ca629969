"""Powers of two, and rounding that keeps a bound a bound."""

from decimal import ROUND_CEILING, Context, Decimal
from fractions import Fraction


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
