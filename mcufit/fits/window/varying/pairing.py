"""A polynomial in x as words: its low powers for Horner's rule, and its small Chebyshev terms two to a word.

The chip finds each Tₖ(2x) once, in steps of 1 / BASIS_UNIT and rounded down. A word then takes one dual multiply.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from math import comb
from operator import mul
from typing import NamedTuple

from flint import fmpz_poly

from mcufit.exact.scale import nearest
from mcufit.exact.types import INT16, INT32

BASIS_UNIT = INT16.high
# About the half step that rounding down loses. The recurrence adds at most 2k² steps of 2⁻¹⁶ to that, for k ≤ 10.
_BASIS_ERROR = Fraction(129, 256)
_MOST_SHIFT = 30
MAX_PAIRED_DEGREE = 10
_GUARD = 2 * MAX_PAIRED_DEGREE  # fraction bits, which keep the change of basis exact
Exact = tuple[Sequence[int], Fraction]
"""A piece's coefficients of x from the highest power down, and the steps that each unit of them is."""


class Polynomial(NamedTuple):
    """For each piece, the coefficients of x from the highest power down, and then two for each of the `pairs`.

    Those are of the next Chebyshev polynomials up. Their sum has `shift` more fraction bits.
    """

    pieces: tuple[tuple[int, ...], ...]
    pairs: int = 0
    shift: int = 0

    @property
    def is_zero(self) -> bool:
        return not any(map(any, self.pieces))

    @property
    def powers(self) -> int:
        return len(self.pieces[0]) - 2 * self.pairs

    @property
    def length(self) -> int:
        """In words."""
        return self.powers + self.pairs

    def words(self, piece: int) -> list[int]:
        small = self.pieces[piece][self.powers :]
        pairs = ((high << 16) + (low & 0xFFFF) for low, high in zip(small[::2], small[1::2], strict=True))
        return [*self.pieces[piece][: self.powers], *pairs]


def plain(exact: Sequence[Exact]) -> Polynomial:
    return Polynomial(tuple(_rounded(*each) for each in exact))


def paired(exact: Sequence[Exact], spare: Fraction) -> tuple[Polynomial, Fraction] | None:
    """With as many pairs as the spare error allows, and the steps that they add to it."""
    degree = len(exact[0][0]) - 1
    series = [
        ([sum(map(mul, row, reversed(powers))) for row in _to_chebyshev(degree)], ratio / (1 << _GUARD))
        for powers, ratio in exact
    ]
    for first in range(1 + degree % 2, degree, 2):
        # Each term must fit half a word, and their sum of products a whole one.
        size = max(
            max(*map(abs, terms[first:]), sum(map(abs, terms[first:])) // 2) * ratio for terms, ratio in series
        )
        shift = min(((BASIS_UNIT - degree) * BASIS_UNIT // (int(size) + 1)).bit_length() - 1, _MOST_SHIFT)
        if shift < 0 or size > 2 * BASIS_UNIT * spare:
            continue
        pieces, errors = zip(*(_split(terms, ratio, first, shift) for terms, ratio in series), strict=True)
        reaches = (largest_partial(each[:first]) + (sum(map(abs, each[first:])) << 15 >> shift) for each in pieces)
        if max(errors) <= spare and max(reaches) + 4 <= INT32.high:
            return Polynomial(pieces, (degree + 1 - first) // 2, shift), max(errors)
    return None


def _split(terms: Sequence[int], ratio: Fraction, first: int, shift: int) -> tuple[tuple[int, ...], Fraction]:
    above, below = ratio.as_integer_ratio()
    wanted, unit = [each * above << shift for each in terms[first:]], below * BASIS_UNIT
    small = [nearest(each, unit) for each in wanted]
    missed = Fraction(sum(abs(each - unit * kept) for each, kept in zip(wanted, small, strict=True)), below)
    powers = [sum(map(mul, row, terms)) * above << (shift + 1) for row in _to_powers(first)]
    powers[0] += sum(small) * below  # for the half step that each of the basis is too low
    error = (missed + _BASIS_ERROR * sum(map(abs, small))) / (1 << shift) + 1
    return (*_rounded(powers[::-1], Fraction(1, below << (shift + 1))), *small), error


@cache
def _to_chebyshev(degree: int) -> list[list[int]]:
    """Row k has the share of Tₖ(2x) in each power of x."""
    return [
        [
            comb(j, (j - k) // 2) << (_GUARD - 2 * j + (k > 0)) if j >= k and (j - k) % 2 == 0 else 0
            for j in range(degree + 1)
        ]
        for k in range(degree + 1)
    ]


@cache
def _to_powers(count: int) -> list[list[int]]:
    """Row j has the coefficient of that power of x in each Tₖ(2x)."""
    return [[int(fmpz_poly.chebyshev_t(k)[j]) << j for k in range(count)] for j in range(count)]


def largest_partial(coefficients: Sequence[int]) -> int:
    size = largest = 0
    for coefficient in coefficients:
        size = abs(coefficient) + (size + 1) // 2
        largest = max(largest, size)
    return largest


def _rounded(coefficients: Sequence[int], ratio: Fraction) -> tuple[int, ...]:
    """All but the first are rounded up, which makes up for the product before them being rounded down."""
    above, below = ratio.as_integer_ratio()
    first, *others = (each * above for each in coefficients)
    return nearest(first, below), *(-(-each // below) for each in others)
