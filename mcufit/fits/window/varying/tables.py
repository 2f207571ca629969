"""A matrix of functions of the parameter as whole-number polynomials, with a proven error for each entry."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from mcufit.exact.scale import ceil_log2, power_of_two
from mcufit.exact.taylor import ChebyshevMatrix
from mcufit.fits.window.varying.expansion import Matrix
from mcufit.fits.window.varying.pairing import MAX_PAIRED_DEGREE, Polynomial, largest_partial, paired, plain
from mcufit.fits.window.varying.pieces import Pieces, degrees_of, tolerance
from mcufit.fits.window.varying.words import Words

_MARGIN = 1 << 17  # steps, below the top of a word
_PAIRING_SHARE = Fraction(5, 4)  # of an entry's tolerance, once its coefficients are paired


@dataclass(frozen=True, eq=False)
class Table:
    """Each polynomial, with its products rounded down, gives an entry in steps of `step`. Lists go by rows."""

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
    largest = max(max(map(largest_partial, rows)) * each.step for rows, each in zip(powers, series, strict=True))
    step = power_of_two(ceil_log2(max(least_step, largest / (words.type.high - _MARGIN), power_of_two(-4096))))
    ratios = [each.step / step for each in series]
    # All are brought to the finest step, as integers compare much faster than fractions.
    finest = min(each.step for each in series)
    ups = [(each, int(each.step / finest)) for each in series]

    def error_at(entry: int, degree: int) -> Fraction:
        """Each step of Horner's rule is out by at most 1, and every later one halves that."""
        tail = max((each.tails[entry][: degree + 1][-1] + 2) * up for each, up in ups)
        return tail * finest + (2 * step if degree else step / 2)

    polynomials, errors, sizes = [], [], []
    for entry, degree in enumerate(degrees):
        exact = [(rows[entry], ratio) for rows, ratio in zip(powers, ratios, strict=True)]
        ways = [(plain(exact), error_at(entry, degree))]
        # The last word may have room for one more term.
        for last in () if words.is_wide or degree < 2 else range(degree, min(degree + 1, MAX_PAIRED_DEGREE) + 1):
            if last > degree:
                exact = [
                    (_in_place(s, entry, last, r), q) for s, r, q in zip(series, reaches, ratios, strict=True)
                ]
            error = error_at(entry, last)
            spare = tolerance(matrix, entry, typical, words) * _PAIRING_SHARE - error
            if found := paired(exact, spare / step):
                ways.append((found[0], error + found[1] * step))
        polynomial, error = min(ways, key=lambda way: (way[0].length, way[1]))
        polynomials.append(polynomial)
        errors.append(error)
        sizes.append(max(each.sizes[entry] * up for each, up in ups) * finest)
    return Table(matrix, step, polynomials, errors, sizes)


def _in_place(series: ChebyshevMatrix, entry: int, degree: int, reach: int) -> list[int]:
    """In powers of x = z · reach / 2³², from the highest. Rounding these down moves the entry by under 2 steps."""
    powers = enumerate(series.in_powers(entry, degree))
    return [(value << (32 * power)) // max(reach, 1) ** power for power, value in powers][::-1]
