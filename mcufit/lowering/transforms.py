"""The body of the function that rounds a logarithm, a root or a reciprocal of an input to its step."""

from dataclasses import replace
from fractions import Fraction
from math import isqrt

from mcufit.exact import logarithm
from mcufit.exact.types import INT64, words_for
from mcufit.fits.online.basis import Variable
from mcufit.fits.online.transforms import Line, Transform
from mcufit.ir.integers import Integer, Return, RoutineCall, Statement, call, integer
from mcufit.ir.procedure import Procedure, Terms

_LONG_ROOT_BITS = 62


def steps_of(variable: Variable, count: Integer) -> RoutineCall:
    """A call of that function, for a count that is in range."""
    return RoutineCall(
        f"rounded_{variable.symbol}", variable.channel.range, variable.channel.c_type, "", False, (count,)
    )


def rounding(variable: Variable, count: Integer) -> list[Statement]:
    assert variable.transform
    code, transform = Procedure(), variable.transform

    def line(name: str, given: Line) -> Integer:
        return (
            code.define(name, [(given.slope, (count,)), (given.start, ())])
            if given.slope
            else integer(given.start)
        )

    rounded = {"log": _logarithm, "sqrt": _root, "reciprocal": _reciprocal}[transform.function]
    steps = rounded(code, transform, line("above", transform.above), line("below", transform.below))
    return [*code.ops, Return(steps, variable.channel.c_type)]


def _logarithm(code: Procedure, transform: Transform, above: Integer, below: Integer) -> Integer:
    code.remark("A positive number is m * 2^(63 - spare), with m from 1/2 to 1.")
    log2, terms = logarithm.rounded_log(Fraction(2)), list[tuple[int, tuple[Integer, ...]]]()
    for name, value, sign in (("above", above, 1), ("below", below, -1)):
        if value != integer(1):
            spare = code.define(f"spare_{name}", call("spare_bits", value, span=(0, 62)))
            mantissa = call("shift_up", value, spare, span=(1 << 62, INT64.high))
            rest = code.define(
                f"minus_log_{name}", call("minus_log", mantissa, span=(0, 1 << logarithm.FRACTION_BITS))
            )
            terms += [(63 * sign * log2, ()), (-sign * log2, (spare,)), (-sign, (rest,))]
    return code.define(
        "steps", [*terms, (transform.log_addend, ())], shift=transform.log_shift, span=transform.span
    )


def _root(code: Procedure, transform: Transform, above: Integer, below: Integer) -> Integer:
    factor, most = 4 * transform.factor / transform.step**2, (2 * transform.span[1] + 1) ** 2
    code.remark("The square of the root, which is counted in half steps.")
    square = _quotient(code, "square", _times(factor.numerator, above), _times(factor.denominator, below), most)
    if most <= INT64.high:
        root = call("square_root", square, span=(0, isqrt(most)))
    else:
        high = code.define("high", square, shift=_LONG_ROOT_BITS)
        rest = [(1, (square,)), (-1 << _LONG_ROOT_BITS, (high,))]
        low = code.define("low", rest, span=(0, (1 << _LONG_ROOT_BITS) - 1))
        root = call("long_root", high, low, span=(0, isqrt(most)))
    return code.define("steps", [(1, (root,)), (1, ())], shift=1, span=transform.span)


def _reciprocal(code: Procedure, transform: Transform, above: Integer, below: Integer) -> Integer:
    factor, (low, high) = transform.factor / transform.step, transform.span
    start = min(low, 0)  # the division rounds towards zero, so it is kept from being negative
    rounded = [*_times(2 * factor.numerator, above), *_times((1 - 2 * start) * factor.denominator, below)]
    quotient = _quotient(code, "quotient", rounded, _times(2 * factor.denominator, below), high - start)
    return code.define("steps", [(1, (quotient,)), (start, ())], span=transform.span)


def _times(factor: int, value: Integer) -> Terms:
    return [(factor, () if value == integer(1) else (value,))]


def _quotient(code: Procedure, name: str, above: Terms, below: Terms, most: int) -> Integer:
    """It is from 0 to `most`, so the division cannot fail."""
    ((divisor, factors),) = below
    if not factors and divisor.bit_count() == 1:
        return code.define(name, above, shift=divisor.bit_length() - 1, span=(0, most))
    return replace(code.divide(name, above, below, words_for(most), integer(0)), span=(0, most))
