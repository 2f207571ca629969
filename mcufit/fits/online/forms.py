"""Polynomials: FLINT's while a fit is planned, and plain integer `SumOfProducts`s for the C and its twin."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from math import gcd, lcm, prod
from typing import Any

from mcufit.errors import McufitError
from mcufit.exact.real import midpoint
from mcufit.outputs.combination import Atom, Combination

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


def whole_vector(values: Sequence[Fraction]) -> tuple[Fraction, tuple[int, ...]]:
    """The values as a positive factor times the smallest whole numbers."""
    factor, _ = factored((value, ()) for value in values)
    return factor, tuple(int(value / factor) for value in values)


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


def expand(combination: Combination, names: Mapping[str, Polynomial], ring: Any, cure: str) -> Polynomial:
    """With its products and whole powers multiplied out."""

    def expanded(atom: Atom) -> Polynomial:
        if isinstance(atom.node, str):
            return names[atom.node]
        match atom.name, [expand(argument, names, ring, cure) for argument in atom.arguments]:
            case "*", [left, right]:
                return _limited(left * right)
            case "**", [base, power] if power.is_constant():
                count = monomials(power).get((), Fraction(0))
                if count > MAX_DEGREE:
                    raise _too_large()
                if count.denominator == 1 and count >= 0:
                    return reduce(lambda a, b: _limited(a * b), [base] * int(count), ring.constant(1))
        raise McufitError(f"'{atom.name}' cannot be used this way in an [online] fit", cure)

    parts = (expanded(atom) * weight for atom, weight in combination.weights.items())
    return _limited(sum(parts, ring.constant(combination.constant)))


def _limited(polynomial: Polynomial) -> Polynomial:
    if polynomial.total_degree() > MAX_DEGREE or len(polynomial) > MAX_MONOMIALS:
        raise _too_large()
    return polynomial


def _too_large() -> McufitError:
    cause = f"multiplied out, this is past the limit of degree {MAX_DEGREE} and {MAX_MONOMIALS} products"
    return McufitError(cause, "Use lower powers.")
