"""Structure in a row of weights, found before rounding would destroy it."""

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from math import comb, gcd

from mcufit.exact.scale import nearest
from mcufit.fits.window.solve import WEIGHT_BITS, Row

MAX_DEGREE = 8
"""Running sums of a higher degree cost more than a table of weights."""
_GLANCE = 32  # values, which show most rows to be no polynomial


def noise_floor(row: Row) -> int:
    """Numerators that differ by no more than this are taken as equal. The proof never relies on it."""
    return max(map(abs, row.numerators)) >> (WEIGHT_BITS - 32) if row.radius else 0


def polynomial_degree(values: Sequence[int], tolerance: int = 0) -> int | None:
    """The lowest degree of a polynomial in the index that gives these values, up to `MAX_DEGREE`."""
    if len(values) > _GLANCE and polynomial_degree(values[:_GLANCE], tolerance) is None:
        return None
    for degree in range(MAX_DEGREE + 1):
        values = [later - earlier for earlier, later in pairwise(values)]
        if all(abs(difference) <= tolerance for difference in values):
            return degree
    return None


def whole_multiples(row: Row, limit: int) -> tuple[int, ...] | None:
    """The smallest integers that the weights are proportional to, if none is past the limit."""
    largest, tolerance = max(map(abs, row.numerators)), noise_floor(row)
    steps = 1  # of the common factor in the largest weight
    for numerator in row.numerators:
        remainder = numerator * steps % largest
        if min(remainder, largest - remainder) > tolerance * steps:
            ratio = Fraction(remainder, largest).limit_denominator(limit // steps)
            if abs(ratio * largest - remainder) > tolerance * steps:
                return None
            steps *= ratio.denominator
    return tuple(nearest(numerator * steps, largest) for numerator in row.numerators)


@lru_cache(maxsize=MAX_DEGREE + 1)
def orthogonal_polynomial(length: int, degree: int) -> tuple[int, ...]:
    """Gram's discrete orthogonal polynomial on an even grid, as the smallest integers."""
    if degree == 0:
        return (1,) * length
    previous = orthogonal_polynomial(length, degree - 1)
    values = [(2 * index - length + 1) * value for index, value in enumerate(previous)]
    if degree > 1:
        # On a symmetric grid only the polynomial two degrees down has to be projected out.
        lower = orthogonal_polynomial(length, degree - 2)
        overlap, energy = dot(values, lower), dot(lower, lower)
        values = [value * energy - other * overlap for value, other in zip(values, lower, strict=True)]
    common = gcd(*values)
    return tuple(value // common for value in values)


def centred_binomial(length: int, degree: int) -> tuple[int, ...]:
    """C(i - middle, degree), or the sum of two neighbouring ones where one alone would be off centre."""

    def binomial(top: int) -> int:
        return comb(top, degree) if top >= 0 else (-1) ** degree * comb(degree - top - 1, degree)

    offsets = {(length - degree) // 2, (length - degree + 1) // 2} if degree else {0}
    return tuple(sum(binomial(index - offset) for offset in offsets) for index in range(length))


def dot(left: Sequence[int], right: Sequence[int]) -> int:
    return sum(map(int.__mul__, left, right))


def level_weights(length: int, level: int) -> list[int]:
    """Each sample's weight in that level of running sums: level0 += y; level1 += level0; and so on."""
    return [comb(age + level, level) for age in reversed(range(length))]


def level_factors(weights: Sequence[int], degree: int) -> list[int]:
    """The integers f with weights = Σ f[k] · level_weights(k), for a polynomial of that degree."""
    rest = list(weights[-degree - 1 :])
    factors = [0] * (degree + 1)
    for level in reversed(range(len(rest))):
        factors[level] = sum((-1) ** (level - age) * comb(level, age) * rest[-1 - age] for age in range(level + 1))
        rest = [a - factors[level] * b for a, b in zip(rest, level_weights(len(rest), level), strict=True)]
    return factors
