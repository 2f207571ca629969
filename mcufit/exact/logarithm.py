"""The natural logarithm to 49 bits, by shifts and adds: the twin of templates/arithmetic/minus_log.j2."""

from fractions import Fraction
from functools import cache

from mcufit.exact.expression import Apply, Expression
from mcufit.exact.real import constant

FRACTION_BITS = 56
STEPS = 26
ERROR = Fraction(1, 1 << 52) + Fraction(STEPS, 1 << FRACTION_BITS)
"""Of `minus_log`. A step's entry and its shift lose under a unit together, and the rest leaves out u² / 2."""


def rounded_log(value: Fraction) -> int:
    return round(constant(Expression("log", Apply("log", (value,)))) * (1 << FRACTION_BITS))


@cache
def factor_logs() -> tuple[int, ...]:
    """log(1 + 2**-k), for k from 1."""
    return tuple(rounded_log(1 + Fraction(1, 2 << k)) for k in range(STEPS))


def minus_log(mantissa: int) -> int:
    """−log(m), for m = mantissa / 2**63 from 1/2 to 1.

    Step k multiplies m by 1 + 2**-k if it stays under 1. As (1 + 2**-k)² > 1 + 2**(1 - k), m is then within
    2**-k of 1. At the end m = 1 − u, and −log(m) is all but u.
    """
    total = 0
    for k, factor_log in enumerate(factor_logs(), 1):
        if (larger := mantissa + (mantissa >> k)) < 1 << 63:
            mantissa, total = larger, total + factor_log
    return total + (((1 << 63) - mantissa) >> (63 - FRACTION_BITS))
