"""The twin of the functions that round a logarithm, a root or a reciprocal of an input."""

from fractions import Fraction
from functools import cache
from math import floor, isqrt

from mcufit.exact import logarithm
from mcufit.fits.online.transforms import Transform


def rounded_steps(transform: Transform, count: int) -> int:
    above, below = transform.above.at(count), transform.below.at(count)
    if transform.function == "log":
        logs = _log(above) * bool(transform.above.slope) - _log(below) * bool(transform.below.slope)
        return (logs + transform.log_addend) >> transform.log_shift
    quotient = transform.factor * above / below
    if transform.function == "sqrt":
        return (isqrt(floor(4 * quotient / transform.step**2)) + 1) >> 1
    return floor(quotient / transform.step + Fraction(1, 2))


@cache
def _log2() -> int:
    return logarithm.rounded_log(Fraction(2))


def _log(value: int) -> int:
    bits = value.bit_length()
    return bits * _log2() - logarithm.minus_log(value << (63 - bits))
