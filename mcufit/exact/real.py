"""Real numbers: exact rationals for as long as that is possible, and balls that enclose the value after."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from math import factorial
from typing import Any

from flint import arb, arb_series, ctx, fmpq, fmpq_series

from mcufit.errors import McufitError
from mcufit.exact.expression import OPERATORS, Apply, Arithmetic, Expression, walk

Real = fmpq | arb

CONSTANT_BITS = 256
_MAX_EXACT_BITS = 1 << 13
_MAX_MAGNITUDE = arb(2) ** 3322  # 1e1000
_NEGLIGIBLE = Fraction(1, 1 << 4096)


class UndefinedError(McufitError):
    """An expression is infinite or has no real value."""

    def __init__(self) -> None:
        super().__init__("the value is infinite, undefined or past the limit of 1e1000")


def rational(value: Fraction | int) -> fmpq:
    """The same number in FLINT's type."""
    return fmpq(value.numerator, value.denominator)


def midpoint(value: Real) -> Fraction:
    """The number itself, or the centre of its ball."""
    if isinstance(value, fmpq):
        return Fraction(int(value.p), int(value.q))
    mantissa, exponent = value.mid().man_exp()
    if exponent < -(1 << 20):  # exp(-1e9) is no use as a fraction, and would not fit in memory
        return Fraction(0)
    return int(mantissa) * Fraction(2) ** int(exponent)


def above(ball: Any) -> Fraction:
    """A number that nothing in the ball exceeds."""
    edge = ball.upper()
    return midpoint(edge) or (_NEGLIGIBLE if edge > 0 else Fraction(0))


def _power(base: Real, exponent: Real) -> Real:
    if isinstance(exponent, fmpq) and exponent.q == 1:
        if isinstance(base, fmpq) and base.height_bits() * abs(exponent.p) <= _MAX_EXACT_BITS:
            return base ** int(exponent.p)
        return _finite(arb(base) ** exponent.p)
    return _finite(arb(base) ** arb(exponent))


def _finite(value: arb) -> arb:
    if not abs(value) < _MAX_MAGNITUDE:
        raise UndefinedError
    return value


def _method(name: str) -> Callable[[Real], Real]:
    return lambda value: _finite(getattr(arb(value), name)())


_SMOOTH = ("sin", "cos", "exp", "log", "sqrt")
REALS = Arithmetic(
    rational,
    {**OPERATORS, "**": _power, "abs": abs, **{name: _method(name) for name in _SMOOTH}},
    {"pi": arb.pi},
)


def value_of(expression: Expression, names: Mapping[str, Real], arithmetic: Arithmetic = REALS) -> Real:
    """The expression's finite value at FLINT's current precision."""
    try:
        value: Real = expression.evaluate(arithmetic, names)
    except ZeroDivisionError:
        raise UndefinedError from None
    _finite(arb(value))
    return value


def constant(expression: Expression, names: Mapping[str, Fraction] | None = None) -> Fraction:
    """A constant's value: exact if rational, and otherwise defined as rounded to `CONSTANT_BITS` bits."""
    with ctx.workprec(4 * CONSTANT_BITS):
        value = value_of(expression, {name: rational(known) for name, known in (names or {}).items()})
    if isinstance(value, arb):
        with ctx.workprec(CONSTANT_BITS):
            return Fraction(0) if value.contains(0) else midpoint(+value)
    return midpoint(value)


def derivative_of(expression: Expression, variable: str, order: int, names: Mapping[str, Real]) -> Real:
    """A derivative with respect to `variable` at the point `names`, from a truncated Taylor series."""
    if order == 0:
        return value_of(expression, names)
    if variable not in expression.names:
        return fmpq(0)
    exact = all(isinstance(value, fmpq) for value in names.values()) and _is_rational(expression)
    series: Any = fmpq_series if exact else arb_series
    saved, ctx.cap = ctx.cap, order + 1
    try:
        result = expression.evaluate(SERIES, {**names, variable: series([names[variable], 1])})
        value: Real = (result[order] if isinstance(result, series) else fmpq(0)) * factorial(order)
    except (ZeroDivisionError, ValueError):
        raise UndefinedError from None
    finally:
        ctx.cap = saved
    _finite(arb(value))
    return value


def _is_rational(expression: Expression) -> bool:
    def keeps_rational(node: Apply) -> bool:
        if node.function != "**":
            return node.function not in _SMOOTH
        exponent = node.arguments[1]
        return isinstance(exponent, Fraction) and exponent.denominator == 1 and exponent <= 64

    applied = (node for node in walk(expression.root) if isinstance(node, Apply))
    return "pi" not in expression.names and all(map(keeps_rational, applied))


def _series_power(base: Any, exponent: Any) -> Any:
    if isinstance(base, Real) and isinstance(exponent, Real):
        return _power(base, exponent)
    if isinstance(exponent, fmpq) and exponent.q == 1 and abs(exponent) <= 1024:
        power = base * 0 + 1
        for _ in range(abs(int(exponent.p))):
            power *= base
        return power if exponent >= 0 else 1 / power
    return (_series_function("log")(base) * exponent).exp()


def _series_abs(value: Any) -> Any:
    if isinstance(value, Real):
        return abs(value)
    if not (value[0] > 0 or value[0] < 0):
        raise UndefinedError
    return value if value[0] > 0 else -value


def _series_function(name: str) -> Callable[[Any], Any]:
    return lambda value: REALS.functions[name](value) if isinstance(value, Real) else getattr(value, name)()


SERIES = Arithmetic(
    rational,
    {**OPERATORS, "**": _series_power, "abs": _series_abs, **{n: _series_function(n) for n in _SMOOTH}},
    REALS.constants,
)
