"""Polynomials: FLINT's while a fit is planned, and plain integer `SumOfProducts`s for the C and its twin."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from math import gcd, lcm, prod
from typing import Any

from mcufit.errors import McufitError
from mcufit.exact.expression import OPERATORS, Apply, Expression, Node, require_known, symbols_of
from mcufit.exact.real import constant, midpoint, rational

MAX_DEGREE = 8
MAX_MONOMIALS = 256

Polynomial = Any  # an fmpq_mpoly
Monomial = tuple[str, ...]
"""Variables' names, each as often as its power."""
SumOfProducts = tuple[tuple[int, Monomial], ...]
"""A sum of products with whole coefficients."""


def monomials(polynomial: Polynomial) -> dict[Monomial, Fraction]:
    """Each monomial's coefficient."""
    names = polynomial.context().names()
    return {
        tuple(name for name, power in zip(names, powers, strict=True) for _ in range(power)): midpoint(value)
        for powers, value in polynomial.terms()
    }


def factored(terms: Iterable[tuple[Fraction | int, Monomial]]) -> tuple[Fraction, SumOfProducts]:
    """The sum as a positive factor times the form with the smallest whole coefficients."""
    kept = [(value, monomial) for value, monomial in terms if value]
    above = gcd(*(value.numerator for value, _ in kept)) or 1
    factor = Fraction(above, lcm(*(value.denominator for value, _ in kept)))
    return factor, tuple((int(value / factor), monomial) for value, monomial in kept)


def content(polynomial: Polynomial) -> Fraction:
    """The positive number that leaves the smallest whole coefficients when it is divided out."""
    return factored((value, monomial) for monomial, value in monomials(polynomial).items())[0]


def form_of(polynomial: Polynomial) -> SumOfProducts:
    """A polynomial whose coefficients are whole."""
    return tuple((int(value), monomial) for monomial, value in monomials(polynomial).items())


def value_of(form: SumOfProducts, values: Mapping[str, int]) -> int:
    total = 0
    for term, monomial in form:
        for name in monomial:
            term *= values[name]
        total += term
    return total


def magnitude(polynomial: Polynomial, limits: Mapping[str, int]) -> Fraction:
    """A bound on the polynomial's size, from bounds on those of its variables."""
    sizes = (abs(value) * prod(limits[name] for name in each) for each, value in monomials(polynomial).items())
    return sum(sizes, Fraction(0))


def expand(node: Node, names: Mapping[str, Polynomial], ring: Any, cure: str) -> Polynomial:
    """An expression multiplied out. Only its constant parts may use functions or division."""
    require_known(node, names, symbols_of(node).functions)  # a function of an input is refused below

    def visit(part: Node) -> Polynomial:
        if symbols_of(part).names.isdisjoint(names):
            return ring.constant(rational(constant(Expression("the constant", part))))
        if not isinstance(part, Apply):
            return names[str(part)]
        operands = [visit(argument) for argument in part.arguments]
        if part.function in ("+", "-", "*", "negate"):
            return _limited(OPERATORS[part.function](*operands))
        last = operands[-1]
        number = monomials(last).get((), Fraction(0)) if last.is_constant() else None
        if part.function == "/" and number:
            return operands[0] / rational(number)
        if part.function == "**" and number is not None and number.denominator == 1 and number >= 0:
            power = ring.constant(1)
            for _ in range(int(number) if number <= MAX_DEGREE else _too_large()):
                power = _limited(power * operands[0])
            return power
        raise McufitError(f"'{part.function}' cannot be used this way in an [online] fit", cure)

    return visit(node)


def _limited(polynomial: Polynomial) -> Polynomial:
    if polynomial.total_degree() > MAX_DEGREE or len(polynomial) > MAX_MONOMIALS:
        _too_large()
    return polynomial


def _too_large() -> int:
    cause = f"multiplied out, this is past the limit of degree {MAX_DEGREE} and {MAX_MONOMIALS} products"
    raise McufitError(cause, "Use lower powers.")
