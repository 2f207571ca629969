"""A matrix of functions of the parameter as whole-number polynomials, with a proven error for each entry."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from mcufit.exact.scale import ceil_log2, nearest, power_of_two
from mcufit.exact.taylor import ChebyshevMatrix
from mcufit.exact.types import INT32
from mcufit.fits.window.varying.expansion import Matrix
from mcufit.fits.window.varying.pieces import Pieces, degrees_of, tolerance
from mcufit.fits.window.varying.words import Words

_HALF = 1 << 16
_PAIRING_SHARE = Fraction(5, 4)  # of an entry's tolerance, once its coefficients are paired


class Polynomial(NamedTuple):
    """For each piece, the coefficients of x from the highest power down.

    The first come in so many `pairs`, each of which is one word: the word itself, and then its low half moved up.
    They are small, so they have `shift` more fraction bits, which the value loses before the other coefficients.
    """

    pieces: tuple[tuple[int, ...], ...]
    pairs: int = 0
    shift: int = 0

    @property
    def is_zero(self) -> bool:
        return not any(map(any, self.pieces))

    @property
    def length(self) -> int:
        """In words."""
        return len(self.pieces[0]) - self.pairs

    def words(self, piece: int) -> list[int]:
        coefficients = self.pieces[piece]
        return [*coefficients[: 2 * self.pairs : 2], *coefficients[2 * self.pairs :]]


@dataclass(frozen=True, eq=False)
class Table:
    """Horner's rule, with each product rounded down, gives an entry in steps of `step`. Lists go by rows."""

    matrix: Matrix
    step: Fraction
    polynomials: Sequence[Polynomial]
    errors: Sequence[Fraction]
    sizes: Sequence[Fraction]  # of the exact entries

    def products_in(self, row: int) -> int:
        columns = self.matrix.shape[1]
        return sum(
            self.matrix.is_dense or not each.is_zero for each in self.polynomials[row * columns :][:columns]
        )

    @cached_property
    def stored(self) -> Sequence[Polynomial]:
        """Unless it is dense, those that are not zero, each once. A symmetric matrix has about half as many."""
        if self.matrix.is_dense:
            return self.polynomials
        return [each for each in dict.fromkeys(self.polynomials) if not each.is_zero] or self.polynomials[:1]


def table_of(matrix: Matrix, pieces: Pieces, words: Words, least_step: Fraction) -> Table:
    """The step is the finest power of two, from the least up, at which every value on the way fits a word."""
    series = [each.of(matrix) for each in pieces.expansions]
    typical = max(each.typical for each in series)
    degrees = list(map(max, zip(*(degrees_of(matrix, each, typical, words) for each in series), strict=True)))
    reaches = [(last - first) * gain for (first, last), gain in zip(pieces.ends, pieces.gains, strict=True)]
    powers = [
        [_in_place(each, entry, degree, reach) for entry, degree in enumerate(degrees)]
        for each, reach in zip(series, reaches, strict=True)
    ]
    largest = max(max(map(_largest_partial, rows)) * each.step for rows, each in zip(powers, series, strict=True))
    step = power_of_two(ceil_log2(max(least_step, largest / (words.type.high - 2 * _HALF), power_of_two(-4096))))
    ratios = [each.step / step for each in series]
    # All are brought to the finest step, as integers compare much faster than fractions.
    finest = min(each.step for each in series)
    ups = [(each, int(each.step / finest)) for each in series]
    polynomials, errors, sizes = [], [], []
    for entry, degree in enumerate(degrees):
        tail = max((each.tails[entry][: degree + 1][-1] + 2) * up for each, up in ups)
        # Each step of Horner's rule is out by at most 1, and every later one halves that.
        error = tail * finest + (2 * step if degree else step / 2)
        spare = (tolerance(matrix, entry, typical, words) * _PAIRING_SHARE - error) / step
        exact = [(rows[entry], ratio) for rows, ratio in zip(powers, ratios, strict=True)]
        polynomial, moved = _packed(exact, 0 if words.is_wide else degree // 2, spare)
        polynomials.append(polynomial)
        errors.append(error + moved * step)
        sizes.append(max(each.sizes[entry] * up for each, up in ups) * finest)
    return Table(matrix, step, polynomials, errors, sizes)


def _packed(
    exact: Sequence[tuple[Sequence[int], Fraction]], most: int, spare: Fraction
) -> tuple[Polynomial, Fraction]:
    """With as many pairs as the spare error allows, and the steps that they add to it."""
    plain = [_rounded(coefficients, ratio) for coefficients, ratio in exact]
    for pairs in range(most, 0, -1):
        largest = max(_largest_partial(each[: 2 * pairs]) for each in plain)
        shift = min(max(0, ((INT32.high - 2 * _HALF) // (largest + 4)).bit_length() - 1), 30)
        # Each paired coefficient moves by up to 2¹⁵ of its own steps, which every later power of x halves.
        moved = (Fraction(_HALF + 4, 1 << shift) + 1) / (1 << (len(plain[0]) - 2 * pairs))
        if moved <= spare:
            tops = (_paired([each << shift for each in piece[: 2 * pairs]]) for piece in plain)
            pieces = tuple((*top, *piece[2 * pairs :]) for top, piece in zip(tops, plain, strict=True))
            return Polynomial(pieces, pairs, shift), moved
    return Polynomial(tuple(plain)), Fraction(0)


def _paired(coefficients: Sequence[int]) -> tuple[int, ...]:
    paired = list(coefficients)
    for place in range(0, len(paired), 2):
        low = nearest(paired[place + 1], _HALF)
        paired[place : place + 2] = nearest(paired[place] - low, _HALF) * _HALF + low, low * _HALF
    return tuple(paired)


def _in_place(series: ChebyshevMatrix, entry: int, degree: int, reach: int) -> list[int]:
    """In powers of x = z · reach / 2³², from the highest. Rounding these down moves the entry by under 2 steps."""
    powers = enumerate(series.in_powers(entry, degree))
    return [(value << (32 * power)) // max(reach, 1) ** power for power, value in powers][::-1]


def _largest_partial(coefficients: Sequence[int]) -> int:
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
