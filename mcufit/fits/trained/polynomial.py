"""A curve multiplied out into a polynomial in the centred counts, where it is one."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from math import prod
from typing import Any

from flint import arb, fmpq

from mcufit.errors import McufitError
from mcufit.exact.expression import MATH_FUNCTIONS, Arithmetic
from mcufit.exact.real import REALS, UndefinedError, above, rational
from mcufit.fits.trained.curve import Curve, centre, reach

MAX_DEGREE = 64
MAX_MONOMIALS = 512

Monomial = tuple[int, ...]
"""The numbers of its variables in order, each as often as its power: x0²·x2 is (0, 0, 2)."""


class _NotPolynomialError(Exception):
    pass


@dataclass(frozen=True)
class _BallPolynomial:
    """A coefficient for each monomial."""

    coefficients: dict[Monomial, Any]

    @property
    def degree(self) -> int:
        return max(map(len, self.coefficients))

    def __add__(self, other: Any) -> "_BallPolynomial":
        total = dict(self.coefficients)
        for monomial, value in _lifted(other).coefficients.items():
            total[monomial] = total.get(monomial, 0) + value
        return _limited(total)

    def __mul__(self, other: Any) -> "_BallPolynomial":
        factor = _lifted(other)
        if self.degree + factor.degree > MAX_DEGREE:
            raise _NotPolynomialError
        total: dict[Monomial, Any] = {}
        for left, a in self.coefficients.items():
            for right, b in factor.coefficients.items():
                monomial = tuple(sorted(left + right))
                total[monomial] = total.get(monomial, 0) + a * b
        return _limited(total)

    __radd__ = __add__
    __rmul__ = __mul__


def _lifted(value: Any) -> _BallPolynomial:
    return value if isinstance(value, _BallPolynomial) else _BallPolynomial({(): value})


def _limited(coefficients: dict[Monomial, Any]) -> _BallPolynomial:
    if len(coefficients) > MAX_MONOMIALS:
        raise McufitError(
            f"multiplied out, the model has more than the limit of {MAX_MONOMIALS} products",
            "Use fewer inputs in each term.",
        )
    zeros = {monomial for monomial, value in coefficients.items() if monomial and value == 0}
    return _BallPolynomial({monomial: value for monomial, value in coefficients.items() if monomial not in zeros})


def _of_constants(name: str) -> Callable[..., Any]:
    def apply(*arguments: Any) -> Any:
        if any(isinstance(argument, _BallPolynomial) for argument in arguments):
            raise _NotPolynomialError
        return REALS.functions[name](*arguments)

    return apply


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, _BallPolynomial) and isinstance(exponent, fmpq) and exponent.q == 1:
        if 0 <= exponent <= MAX_DEGREE:
            return prod([base] * int(exponent.p), start=rational(1))
        raise _NotPolynomialError
    return _of_constants("**")(base, exponent)


_POLYNOMIALS = Arithmetic(
    rational,
    {
        "+": lambda a, b: a + b,
        "-": lambda a, b: a + b * -1,
        "*": lambda a, b: a * b,
        "/": lambda a, b: a * _of_constants("/")(rational(1), b),
        "**": _power,
        "negate": lambda a: a * -1,
        **{name: _of_constants(name) for name in MATH_FUNCTIONS},
    },
    REALS.constants,
)


def expand(curve: Curve) -> dict[Monomial, arb] | None:
    """The curve's coefficients in count − centre of each of its variables, or None if it is no polynomial."""
    counts = {
        name: _BallPolynomial({(): rational(centre(curve.inputs[name])), (number,): rational(1)})
        for number, name in enumerate(curve.variables)
    }
    try:
        polynomial = _lifted(curve.evaluate(_POLYNOMIALS, counts))
    except _NotPolynomialError:
        return None
    except ZeroDivisionError:
        raise UndefinedError from None
    return {monomial: arb(value) for monomial, value in polynomial.coefficients.items()}


def enclosure(curve: Curve, coefficients: dict[Monomial, arb]) -> tuple[Fraction, Fraction]:
    """Bounds on the polynomial over the inputs' ranges. They are tight if it is linear."""
    channels = [curve.inputs[name] for name in curve.variables]
    low = high = Fraction(0)
    for monomial, value in coefficients.items():
        if len(monomial) == 1:
            ends = [count - centre(channels[monomial[0]]) for count in channels[monomial[0]].range]
        else:
            size = prod(reach(channels[number]) for number in monomial)
            is_square = all(monomial.count(number) % 2 == 0 for number in monomial)
            ends = [size, 0 if is_square else -size] if monomial else [1]
        low -= max(above(-value * end) for end in ends)
        high += max(above(value * end) for end in ends)
    return low, high
