"""Taylor models: polynomials in z, from −1 to 1, whose coefficients are balls that also hold what is left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from itertools import accumulate
from math import isqrt
from typing import Any

from flint import arb, arb_mat, arb_poly, arb_series, ctx, fmpq_mat, fmpz_mat, fmpz_poly

from mcufit.exact.real import UndefinedError, above, rational
from mcufit.exact.scale import floor_log2, power_of_two

_TOO_LARGE = arb(2) ** 4096
_EITHER_SIGN = arb(0, 1)
_KEPT_BITS = 96  # of a matrix's largest entry


class DivergenceError(Exception):
    """No series could be bounded: the stretch may hold a pole or a corner."""


@cache
def chebyshev(order: int) -> fmpz_poly:
    return fmpz_poly.chebyshev_t(order)


@cache
def to_chebyshev(order: int) -> fmpq_mat:
    """Row k holds zᵏ in Chebyshev's basis."""
    return fmpq_mat([[chebyshev(k)[power] for power in range(order + 1)] for k in range(order + 1)]).inv()


def expanded(function: Callable[[Any], Any], middle: arb, radius: arb, order: int) -> tuple[list[arb], arb]:
    """The coefficients of function(middle + radius·z), and a bound on what they leave out."""
    # Lagrange's form: the next coefficient, taken anywhere in the stretch, bounds all that follow.
    anywhere = _coefficients(function, arb(middle, radius), radius, order + 2)
    return _coefficients(function, middle, radius, order + 1), abs(anywhere[-1]).upper()


def _coefficients(function: Callable[[Any], Any], about: arb, radius: arb, length: int) -> list[arb]:
    saved, ctx.cap = ctx.cap, length
    try:
        series = function(arb_series([about, radius])) + arb_series([0])
    except (UndefinedError, ZeroDivisionError, ValueError):
        raise DivergenceError from None
    finally:
        ctx.cap = saved
    coefficients = [series[power] for power in range(length)]
    if series.prec < length or not all(abs(value) < _TOO_LARGE for value in coefficients):
        raise DivergenceError
    return coefficients


def with_remainder(coefficients: Sequence[arb], remainder: arb) -> list[arb]:
    return [coefficients[0] + remainder * _EITHER_SIGN, *coefficients[1:]]


@dataclass(frozen=True)
class TaylorMatrix:
    """At every z, a matrix lies within Σ terms[k]·zᵏ. Products are cut short after the power `order`."""

    terms: Sequence[Any]
    order: int

    @classmethod
    def of(cls, rows: Sequence[Sequence[Sequence[Any]]], order: int) -> "TaylorMatrix":
        """From the coefficients of each entry."""
        length = max(1, *(len(entry) for row in rows for entry in row))
        padded = [[*entry, *[0] * (length - len(entry))] for row in rows for entry in row]
        return cls([arb_mat(len(rows), len(rows[0]), list(term)) for term in zip(*padded, strict=True)], order)

    def constant(self, matrix: Any) -> "TaylorMatrix":
        return TaylorMatrix([arb_mat(matrix)], self.order)

    def transpose(self) -> "TaylorMatrix":
        return TaylorMatrix([term.transpose() for term in self.terms], self.order)

    def __mul__(self, factor: Any) -> "TaylorMatrix":
        return TaylorMatrix([term * factor for term in self.terms], self.order)

    def __add__(self, other: "TaylorMatrix") -> "TaylorMatrix":
        sums = [a + b for a, b in zip(self.terms, other.terms, strict=False)]
        return TaylorMatrix([*sums, *self.terms[len(sums) :], *other.terms[len(sums) :]], self.order)

    def __sub__(self, other: "TaylorMatrix") -> "TaylorMatrix":
        return self + other * -1

    def __matmul__(self, other: "TaylorMatrix") -> "TaylorMatrix":
        left, right = self.terms, other.terms
        length = min(self.order + 1, len(left) + len(right) - 1)
        terms = [
            _total([a * right[k - j] for j, a in enumerate(left) if 0 <= k - j < len(right)])
            for k in range(length)
        ]
        if length < len(left) + len(right) - 1:
            # Each power of z that is cut off lies between −1 and 1.
            tails = list(accumulate(term * _EITHER_SIGN for term in reversed(right)))[::-1]
            cut = [a * tails[length - j] for j, a in enumerate(left) if length - j < len(right)]
            terms[0] += _total(cut)
        return TaylorMatrix(terms, self.order)

    @property
    def enclosure(self) -> Any:
        """Balls that hold the matrix at every z."""
        return _total([self.terms[0], *(term * _EITHER_SIGN for term in self.terms[1:])])

    def inverse(self) -> "TaylorMatrix":
        """Of a matrix G that is the identity at z = 0.

        Y is only a guess, from the midpoints. With E = I − YG, the inverse is Y + (E + E² + …)·Y.
        """
        given, size = [term.mid() for term in self.terms], self.terms[0].nrows()
        identity = arb_mat([[int(i == j) for j in range(size)] for i in range(size)])
        terms = [identity]
        for k in range(1, self.order + 1 if given[1:] else 0):
            terms.append(-_total([each * terms[k - j] for j, each in enumerate(given) if 0 < j <= k]).mid())
        guess = TaylorMatrix(terms, self.order)
        rows = (self.constant(identity) - guess @ self).enclosure.tolist()
        missed = max(sum(map(abs, row), arb(0)).upper() for row in rows)
        if not missed < 0.5:
            raise DivergenceError
        largest = max(abs(entry).upper() for entry in guess.enclosure.entries())
        return guess + self.constant([[largest * missed / (1 - missed) * _EITHER_SIGN] * size] * size)

    def root(self) -> "TaylorMatrix":
        """Of a single positive entry f. Any positive guess g is within |f − g²| / g of it."""
        saved, ctx.cap = ctx.cap, self.order + 1
        try:
            series = arb_series([term[0, 0].mid() for term in self.terms]).sqrt()
        finally:
            ctx.cap = saved
        guess = TaylorMatrix.of([[[each.mid() for each in series.coeffs()]]], self.order)
        if not (least := guess.enclosure[0, 0].lower()) > 0:
            raise DivergenceError
        return guess + self.constant([[(self - guess @ guess).enclosure[0, 0] / least * _EITHER_SIGN]])

    def in_chebyshev(self) -> "ChebyshevMatrix":
        largest = above(max(abs(entry).upper() for entry in self.enclosure.entries()))
        exponent, order = _KEPT_BITS - floor_log2(largest or Fraction(1)), len(self.terms) - 1
        scaled = [term * arb(2) ** exponent for term in self.terms]
        wholes = fmpz_mat([[entry.floor().unique_fmpz() for entry in term.mid().entries()] for term in scaled])
        spread = _total([term - term.mid() for term in scaled]).entries()
        radii = [(int(abs(ball).upper().ceil().unique_fmpz()) + order + 1) << order for ball in spread]
        conversion, _ = (to_chebyshev(order) * (1 << order)).numer_denom()
        rows = [list(map(int, row)) for row in (wholes.transpose() * conversion).tolist()]
        return ChebyshevMatrix(self.terms[0].ncols(), power_of_two(-exponent - order), rows, radii)


def _total(matrices: Sequence[Any]) -> Any:
    return sum(matrices[1:], matrices[0])


@dataclass(frozen=True)
class ChebyshevMatrix:
    """Row by row, each entry is within its radius of Σ coefficients[k]·Tₖ(z). All are whole numbers of `step`.

    No Tₖ passes ±1, so cutting a series short adds a known error, and is near minimax.
    """

    columns: int
    step: Fraction
    coefficients: Sequence[Sequence[int]]
    radii: Sequence[int]

    @cached_property
    def tails(self) -> list[list[int]]:
        """For each entry, its error if it is cut short at each degree."""
        pairs = zip(self.coefficients, self.radii, strict=True)
        return [list(accumulate(map(abs, each[:0:-1]), initial=radius))[::-1] for each, radius in pairs]

    @cached_property
    def sizes(self) -> list[int]:
        return [abs(each[0]) + tails[0] for each, tails in zip(self.coefficients, self.tails, strict=True)]

    @cached_property
    def _rows(self) -> list[list[int]]:
        return [self.sizes[start : start + self.columns] for start in range(0, len(self.sizes), self.columns)]

    @cached_property
    def typical(self) -> Fraction:
        """About the RMS of the entries in the largest row."""
        return isqrt(max(sum(size * size for size in row) for row in self._rows) // self.columns) * self.step

    def norm(self, rows: slice, columns: slice) -> Fraction:
        """A bound on this part's 2-norm: Frobenius's, or the geometric mean of the 1-norm and the ∞-norm."""
        part = [row[columns] for row in self._rows[rows]]
        across, down = max(map(sum, part)), max(map(sum, zip(*part, strict=True)))
        return (isqrt(min(across * down, sum(size * size for row in part for size in row))) + 1) * self.step

    def enclosures(self, slices: int) -> list[list[arb]]:
        """For each of so many equal parts of z's range, balls that hold the entries."""
        polynomials = [arb_poly(self.in_powers(k, len(each) - 1)) for k, each in enumerate(self.coefficients)]
        places = (arb(arb(2 * k + 1 - slices) / slices, arb(1) / slices) for k in range(slices))
        pairs, step = list(zip(polynomials, self.radii, strict=True)), rational(self.step)
        return [[(each(z) + radius * _EITHER_SIGN) * step for each, radius in pairs] for z in places]

    def in_powers(self, entry: int, degree: int) -> list[int]:
        """The series cut short, as coefficients of 1, z, z², …"""
        kept = self.coefficients[entry][: degree + 1]
        total = sum((chebyshev(k) * value for k, value in enumerate(kept)), fmpz_poly())
        return [int(total[power]) for power in range(degree + 1)]
