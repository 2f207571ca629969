"""Quotients, roots, angles and the other functions of fixed-point values, each as cheap as its tolerance allows.

Operands have no offset and a positive step, except those of `exponential` and `sine`. Where a bound's conditions
do not hold, the error is `VAST`.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache
from math import ceil, factorial, isqrt

from flint import fmpq_poly, fmpz_poly

from mcufit.exact import curves
from mcufit.exact.printing import figure
from mcufit.exact.real import midpoint, rational
from mcufit.exact.scale import ceil_log2, floor_log2, power_of_two
from mcufit.exact.types import INT32, INT64
from mcufit.outputs.graph.fixed import Calculator, Fixed
from mcufit.outputs.graph.program import Greatest, Instruction, Ratio
from mcufit.outputs.graph.ranges import LN2, NEGLIGIBLE, ONE, PI, VAST, ZERO, Range, enclosed

_LONG = 62  # bits that the routines take
_FRACTION_BITS = curves.ONE.bit_length() - 1
_TAYLOR_TERMS = 80  # what these leave out of each series is below `NEGLIGIBLE`
_LARGEST_POWER = 1000
_SERIES = {"log": "log(3/2 + u)", "exp": "2^(1/2 + u)", "sin": "sin(pi * u)"}


def quotient(
    calc: Calculator, above: Fixed, below: Fixed, least: Fraction, most: Fraction, tolerance: Fraction
) -> Fixed:
    """It saturates at ±`most` or up to twice that. The exact denominator's size is at least `least`."""
    doubling = ceil_log2(most * below.step / above.step)
    limit = power_of_two(doubling) * above.step / below.step
    # The slope matters only where the quotient is not saturated, which a large numerator keeps far from zero.
    least = max(least, (above.range.least - above.error) / limit) if least > below.error else ZERO
    sizes, ups = [calc.magnitude(above), calc.magnitude(below)], [max(-doubling, 0), max(doubling, 0)]
    excess = max(0, *(size.bits + up - _LONG for size, up in zip(sizes, ups, strict=True)))
    if 8 * limit * below.step * power_of_two(excess - ups[1]) > tolerance * least:
        excess = 0
    part, whole = (calc.shifted(size, excess - up) for size, up in zip(sizes, ups, strict=True))

    bits, routine, own = _FRACTION_BITS, "", limit / curves.ONE
    if max(part.bits, whole.bits) < 64 and own <= tolerance / 2:
        is_quick = limit * curves.FRACTION_ERROR <= tolerance / 2
        routine, own = ("fraction64", limit * curves.FRACTION_ERROR) if is_quick else ("exact_fraction", own)
    else:
        bits += 32 * max(0, ceil(ceil_log2(2 * own / tolerance) / 32))
        own = limit / (1 << bits)
    size = calc.make(Ratio, "ratio", (0, 1 << bits), (part.integer, whole.integer), bits, routine)
    calc.explained(size, f"The quotient's size, which saturates at {figure(limit)}. That is 2^{bits} steps.")
    error = (part.error + limit * whole.error) / (least - whole.error) if least > whole.error else VAST
    return Fixed(calc.signed(calc.signed(size, above.integer), below.integer), limit / (1 << bits), error + own)


def root(calc: Calculator, square: Fixed, tolerance: Fraction) -> Fixed:
    """Of a value that is not negative. The error is the root's own, without that which the value brings."""
    size = enclosed("sqrt", square.range.high).high
    is_long = size > tolerance * (1 << 27)
    down = square.bits - _LONG * (1 + is_long)
    square = calc.shifted(square, down + (floor_log2(square.step) + down) % 2)
    step, (low, high) = enclosed("sqrt", square.step).high, map(isqrt, square.integer.span)
    error = step * (1 + (down >= 0)) + size * NEGLIGIBLE
    if is_long:
        top, rest = _split(calc, square.integer, _LONG, 0)
        return Fixed(calc.routine("root", "long_root", (low, high), top, rest), step, error)
    if error + size * curves.ROOT_ERROR > tolerance or high * (1 + curves.ROOT_ERROR) >= INT32.high:
        return Fixed(calc.routine("root", "square_root", (low, high), square.integer), step, error)
    span = max(int(low * (1 - curves.ROOT_ERROR)) - 1, 0), ceil((high + 1) * (1 + curves.ROOT_ERROR))
    return Fixed(calc.routine("root", "quick_root", span, square.integer), step, error + size * curves.ROOT_ERROR)


def angle(calc: Calculator, y: Fixed, x: Fixed, threshold: Fraction, least: Fraction) -> Fixed:
    """atan2 of values on one step, modulo a turn. The larger must reach `threshold`, and is exactly ≥ `least`."""
    if (bits := max(x.bits, y.bits)) > _LONG:
        return Fixed(calc.number(0), ONE, VAST)
    moved, steps = x.error + y.error, max(ceil(threshold / x.step), 1)
    error = (moved / (least - moved) if least > moved + x.step else VAST) + curves.ANGLE_ERROR
    along, across, condition = x.integer, y.integer, f"the angle's longer side reaches {figure(threshold)}"
    if bits > 31:
        sizes = [calc.magnitude(each).integer for each in (x, y)]
        larger = calc.make(Greatest, "larger", (0, max(each.span[1] for each in sizes)), tuple(sizes))
        if threshold:
            calc.require(Fixed(larger, x.step), Range(threshold, VAST), condition)
        _, spare = _spare_bits(calc, larger)
        calc.explained(spare, "Both sides move up together, and their top words give the angle.")
        tops = (calc.total("top", [(1, (_lifted(calc, each, spare, 0),))], shift=32) for each in sizes)
        along, across = map(calc.signed, tops, (along, across))
        error, steps = error + power_of_two(-29), 1
    sine, limit = calc.total("negated", [(-1, (across,))]), calc.number(min(steps, 1 << 31))
    turned = calc.routine("angle", "angle", (-curves.PI, INT32.high), along, sine, limit)
    if threshold and bits <= 31:
        calc.require(Fixed(turned, ONE), Range.around(Fraction(curves.PI)), condition)
    return Fixed(calc.clamp(turned, -curves.PI, curves.PI), Fraction(1, curves.RADIAN), error)


def logarithm(calc: Calculator, value: Fixed, least: Fraction, tolerance: Fraction) -> Fixed:
    """The exact value is at least `least`. With m from 1 to 2, log(m · 2**k) is a series in m, plus k · log 2."""
    value = calc.shifted(value, max(value.bits - _LONG, 0))
    positive, spare = _spare_bits(calc, value.integer)
    calc.explained(spare, "Write it as m * 2^k, with m from 1 to 2. Its logarithm is log(m) + k * log(2).")
    bits = _series_bits(tolerance)
    mantissa = _lifted(calc, positive, spare, 1 << _LONG)
    place = calc.total("place", [(1, (mantissa,))], -3 << (_LONG - 1), _LONG - bits)
    fraction = _series(calc, "log", place, bits, tolerance / 2).worse(power_of_two(-bits))
    whole = Fixed(spare, -LN2, NEGLIGIBLE, _LONG * LN2 + enclosed("log", value.step).high)
    error = value.error / (least - value.error) if least > value.error else VAST
    return calc.added([fraction, whole], tolerance / 4, name="logarithm").worse(error)


def exponential(calc: Calculator, value: Fixed, tolerance: Fraction) -> Fixed:
    """With f from 0 to 1, 2**(k + f) is a series in f, shifted by k."""
    if value.range.high > _LARGEST_POWER:
        return Fixed(calc.number(0), ONE, VAST)
    value = value.worse(value.range.size * NEGLIGIBLE)
    relative = min(tolerance / enclosed("exp", max(value.range.high, Fraction(-_LARGEST_POWER))).high, ONE) / 8
    bits = _series_bits(relative)
    power = calc.added([value.times(1 / LN2)], relative, power_of_two(-bits), "power")
    calc.explained(
        power.integer, "exp(x) is 2^(x / log(2)): a shift for the whole part, and a series for the rest."
    )
    whole, place = _split(calc, power.integer, bits, 1 << (bits - 1))
    fraction, top = _series(calc, "exp", place, bits, relative), max(whole.span[1], -2 * _LARGEST_POWER)
    if fraction.step > relative:
        fraction = calc.shifted(fraction, min(fraction.bits - 63, 0))
    down = calc.clamp(calc.total("down", [(-1, (whole,))], top), 0, 63)
    if down.span[1] > 63:
        down = calc.number(63)
    integer = calc.routine("exponential", "shift_down", (0, fraction.integer.span[1]), fraction.integer, down)
    error = 2 * power.error + fraction.error + 2 * fraction.step if power.error <= 1 else VAST
    return Fixed(integer, fraction.step, error).times(power_of_two(top))


def sine(calc: Calculator, value: Fixed, tolerance: Fraction) -> Fixed:
    """With f from −1/2 to 1/2, sin(π · (k + f)) is a series in f, negated if k is odd."""
    bits, value = _series_bits(tolerance / 8), value.worse(value.range.size * NEGLIGIBLE)
    halves = calc.added([value.times(1 / PI, ONE / 2)], tolerance / 8, power_of_two(-bits), "half_turns")
    calc.explained(
        halves.integer, "The angle in half turns: the whole part gives the sign, and the rest a series."
    )
    whole, place = _split(calc, halves.integer, bits, 1 << (bits - 1))
    wave, (_, parity) = _series(calc, "sin", place, bits, tolerance / 2), _split(calc, whole, 1, 0)
    integer = calc.signed(wave.integer, calc.total("odd", [(-1, (parity,))]))
    return replace(wave, integer=integer).worse(PI * halves.error)


def _split(calc: Calculator, value: Instruction, bits: int, less: int) -> tuple[Instruction, Instruction]:
    """All above the low bits; and those bits, less a number."""
    whole = calc.total("whole", [(1, (value,))], shift=bits)
    span = (-less, (1 << bits) - 1 - less) if whole.span[0] < whole.span[1] else None
    terms = [(1, (value,)), (-1 << bits, (whole if span else calc.number(whole.span[0]),))]
    return whole, calc.total("rest", terms, -less, span=span)


def _spare_bits(calc: Calculator, value: Instruction) -> tuple[Instruction, Instruction]:
    """The value, made positive, and how far it can move up in an int64_t."""
    positive = calc.clamp(value, 1, INT64.high) if value.span[1] > 0 else calc.number(1)
    least, most = (63 - end.bit_length() for end in reversed(positive.span))
    return positive, calc.routine("spare", "spare_bits", (least, most), positive)


def _lifted(calc: Calculator, value: Instruction, spare: Instruction, least: int) -> Instruction:
    return calc.routine("lifted", "shift_up", (least, INT64.high), value, spare)


def _series_bits(tolerance: Fraction) -> int:
    return 32 if tolerance >= power_of_two(-26) else _LONG


@cache
def _taylor(function: str) -> Sequence[Fraction]:
    """Of one of `_SERIES`, for u from −1/2 to 1/2."""
    orders = range(_TAYLOR_TERMS)
    if function == "log":
        return [enclosed("log", Fraction(3, 2)).high, *(-(Fraction(-2, 3) ** k) / k for k in orders[1:])]
    if function == "exp":
        exact = [enclosed("sqrt", Fraction(2)).high * LN2**k / factorial(k) for k in orders[:30]]
    else:
        exact = [(0, 1, 0, -1)[k % 4] * PI**k / factorial(k) for k in orders[:40]]
    return [Fraction(round(each * 2**128), 2**128) for each in exact]


def _economised(function: str, tolerance: Fraction) -> tuple[list[Fraction], Fraction]:
    """Chebyshev's polynomials, which stay within ±1, take away the highest powers that the tolerance spares."""
    polynomial, error = fmpq_poly(list(map(rational, _taylor(function)))), 2 * NEGLIGIBLE
    while (degree := polynomial.degree()) > 1:
        chebyshev = fmpq_poly(fmpz_poly.chebyshev_t(degree))(fmpq_poly([0, 2]))
        share = polynomial[degree] / chebyshev[degree]
        if error + abs(midpoint(share)) > tolerance:
            break
        polynomial, error = polynomial - chebyshev * share, error + abs(midpoint(share))
    return list(map(midpoint, polynomial.coeffs())), error


def _series(calc: Calculator, function: str, place: Instruction, bits: int, tolerance: Fraction) -> Fixed:
    """Horner's rule at u = place / 2**bits. Each step loses a unit, which the later ones halve."""
    coefficients, error = _economised(function, max(tolerance * Fraction(3, 4), power_of_two(-_LONG)))
    size = largest = ZERO
    for coefficient in reversed(coefficients):
        size = abs(coefficient) + size / 2
        largest = max(largest, size)
    step = power_of_two(ceil_log2(largest * Fraction(65, 64)) - (bits - 1))
    total = calc.number(round(coefficients[-1] / step))
    method = f"Horner's rule for {_SERIES[function]} in steps of {figure(step)}, with u in steps of 2^-{bits}."
    for index, coefficient in enumerate(reversed(coefficients[:-1])):
        constant = round((coefficient / step + ONE / 2) * (1 << bits))
        total = calc.total("series", [(1, (total, place))], constant, bits)
        if not index:
            calc.explained(total, method)
    return Fixed(total, step, error + 2 * step)
