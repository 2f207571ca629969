"""A matrix of functions of the parameter as whole-number polynomials, with a proven error for each entry."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from mcufit.exact.scale import ceil_log2, nearest, power_of_two
from mcufit.exact.taylor import ChebyshevMatrix
from mcufit.fits.window.varying.expansion import Matrix
from mcufit.fits.window.varying.pieces import Pieces, degrees_of
from mcufit.fits.window.varying.words import Words

Polynomial = tuple[tuple[int, ...], ...]
"""For each piece, the coefficients of x from the highest power down."""


@dataclass(frozen=True)
class Table:
    """Horner's rule, with each product rounded down, gives an entry in steps of `step`. Lists go by rows."""

    matrix: Matrix
    step: Fraction
    polynomials: Sequence[Polynomial]
    errors: Sequence[Fraction]
    sizes: Sequence[Fraction]  # of the exact entries

    @cached_property
    def stored(self) -> Sequence[Polynomial]:
        """Unless it is dense, those that are not zero, each once. A symmetric matrix has about half as many."""
        if self.matrix.is_dense:
            return self.polynomials
        return [each for each in dict.fromkeys(self.polynomials) if any(map(any, each))]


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
    step = power_of_two(ceil_log2(max(least_step, largest / (words.type.high - 8), power_of_two(-4096))))
    ratios = [each.step / step for each in series]
    polynomials = [
        tuple(_rounded(rows[entry], ratio) for rows, ratio in zip(powers, ratios, strict=True))
        for entry in range(len(degrees))
    ]
    # All are brought to the finest step, as integers compare much faster than fractions.
    finest = min(each.step for each in series)
    ups = [(each, int(each.step / finest)) for each in series]
    errors, sizes = [], []
    for entry, degree in enumerate(degrees):
        tail = max((each.tails[entry][: degree + 1][-1] + 2) * up for each, up in ups)
        # Each step of Horner's rule is out by at most 1, and every later one halves that.
        errors.append(tail * finest + (2 * step if degree else step / 2))
        sizes.append(max(each.sizes[entry] * up for each, up in ups) * finest)
    return Table(matrix, step, polynomials, errors, sizes)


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
