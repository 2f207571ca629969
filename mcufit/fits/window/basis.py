"""Cheaper rows with the same span as the outputs' real weights: symmetric ones, and exact whole numbers.

All of this is a heuristic in fixed point. The proof looks only at the integers that come of it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import gcd, isqrt
from typing import NamedTuple

from flint import fmpz_mat

from mcufit.fits.window.solve import Row
from mcufit.fits.window.structure import dot, orthogonal_polynomial, polynomial_degree

_UNIT_BITS = 160  # an output's row has this length as a vector
_PLACES = 2 * _UNIT_BITS  # of products of two vectors, and of coefficients
_NOISE_BITS = 56  # a vector this much shorter than the unit is nothing
_EXACT_WIDTHS = (16, 22)
_SKETCH = 256  # samples
_GOLDEN = 40503  # 2**16 over the golden ratio, whose multiples keep step with no period

Pairs = Sequence[tuple[int, int]]
"""A symmetry of the window, as the samples that it swaps."""

Coefficients = dict[int, int]


@dataclass(frozen=True, eq=False)
class Vector:
    """A possible row of B. An exact one is `whole` numbers, shifted up."""

    kind: str
    values: Sequence[int]
    whole: tuple[int, ...] = ()
    real: Row | None = None  # an output's own

    @cached_property
    def row(self) -> Row:
        return self.real or Row(self.whole or tuple(self.values), 1, Fraction(0))

    @cached_property
    def outline(self) -> tuple[int, ...]:
        """Without the noise, so that equal and opposite weights are exactly so."""
        bits = max(map(abs, self.values)).bit_length() if self.real else _UNIT_BITS
        dropped = max(0, bits - _NOISE_BITS)
        half = (1 << dropped) >> 1
        return self.whole or tuple([(value + half) >> dropped for value in self.values])


class SharedBasis(NamedTuple):
    """Each output's weights as Σ factor · vector.row."""

    vectors: tuple[Vector, ...]
    factors: tuple[dict[Vector, Fraction], ...]


class _Space:
    """The span of some outputs' rows. A `centred` one takes their means apart, as a row of ones."""

    def __init__(self, rows: Sequence[Row], *, centred: bool) -> None:
        self._length = len(rows[0])
        self._units = [row.norm2 / (1 << _UNIT_BITS) for row in rows]
        self._means = [row.total / self._length * centred for row in rows]
        self._ones = Vector("total", (), (1,) * self._length)
        self._own = []
        for row, unit, mean in zip(rows, self._units, self._means, strict=True):
            over, under, level = unit.denominator, unit.numerator * row.denominator, round(mean / unit)
            self._own.append(Vector("rest", [n * over // under - level for n in row.numerators]))

    @property
    def rank(self) -> int:
        """Not counting the ones."""
        coefficients = _eliminate(_gram([vector.values for vector in self._own]), [range(len(self._own))])
        return sum(k in each for k, each in enumerate(coefficients))

    def bases(self, exact: Sequence[Vector]) -> Iterator[SharedBasis]:
        families: list[list[Vector]] = []
        for pairs in _symmetries(self._length):
            families.append([part for vector in self._own for part in _parts(vector, pairs)])
            families.append([vector for sign in (1, -1) for vector in _purified(self._own, pairs, sign)])
        choices = {sum(max(map(abs, v.whole)) < 1 << (bits - 1) for v in exact) for bits in (1, *_EXACT_WIDTHS)}
        seen = set()
        for family in [[], *filter(None, families)]:
            vectors = [*exact, *family, *self._own]
            gram, first_own = _gram([vector.values for vector in vectors]), len(exact) + len(family)
            for count in sorted(choices):
                ranks = [[k] for k in range(count)] + [range(len(exact), first_own), range(first_own, len(gram))]
                basis = self._basis(vectors, _eliminate(gram, ranks))
                # Twice the rows, each folded in half, would gain nothing.
                if basis.vectors not in seen and len(basis.vectors) <= max(2, 2 * len(self._own) - 1) + count:
                    seen.add(basis.vectors)
                    yield basis

    def _basis(self, vectors: Sequence[Vector], coefficients: Sequence[Coefficients]) -> SharedBasis:
        own = coefficients[-len(self._own) :]
        used = [vectors[k] for k in sorted({k for each in own for k in each})]
        lifts = {v: max(v.values) // max(v.whole) if v.whole else 1 for v in used}
        factors = tuple(
            ({self._ones: mean} if mean else {})
            | {vectors[k]: unit * Fraction(c * lifts[vectors[k]], 1 << _PLACES) for k, c in each.items()}
            for each, unit, mean in zip(own, self._units, self._means, strict=True)
        )
        return SharedBasis((*[self._ones] * any(self._means), *used), factors)


def bases_of(rows: Sequence[Row], columns: Sequence[Sequence[int]]) -> Iterator[SharedBasis]:
    """Bases whose span holds these rows. `columns` are whole numbers that may be in that span."""
    own = [Vector("rest", row.numerators, real=row) for row in rows]
    yield SharedBasis(tuple(own), tuple({vector: Fraction(1)} for vector in own))
    exact, centred = list(_exact_vectors(columns)), _Space(rows, centred=True)
    yield from centred.bases(exact)
    if any(row.total for row in rows) and (plain := _Space(rows, centred=False)).rank <= centred.rank:
        yield from plain.bases(exact)  # the ones are an extra row


def _exact_vectors(columns: Sequence[Sequence[int]]) -> Iterator[Vector]:
    """The columns that are narrow, narrowest first, each less its mean."""
    found = []
    for column in columns:
        length, total, degree = len(column), sum(column), polynomial_degree(column)
        if degree is None:
            centred = [length * value - total for value in column]
            common = gcd(*centred)
            found.append(tuple(value // common for value in centred))
        elif 0 < degree < length:
            found.append(orthogonal_polynomial(length, degree))
    for whole in sorted(found, key=lambda whole: max(map(abs, narrowed(whole)[0]))):
        if max(map(abs, narrowed(whole)[0])) < 1 << (_EXACT_WIDTHS[-1] - 1):
            shift = _UNIT_BITS - isqrt(dot(whole, whole)).bit_length()
            yield Vector("exact", [value << shift for value in whole], whole)


def narrowed(whole: Sequence[int]) -> tuple[tuple[int, ...], int, int]:
    """The smallest weights w, with a spacing and a level, for which whole = spacing · w + level."""
    spacing = gcd(*(value - whole[0] for value in whole))
    if spacing <= 2:  # a bit more is cheaper than a row of ones, and keeps an odd row odd
        return tuple(whole), 1, 0
    level = whole[0] % spacing
    return tuple((value - level) // spacing for value in whole), spacing, level


def _symmetries(length: int) -> Iterator[Pairs]:
    """The mirror about the middle, the mirror about a sample, and the shift by half the window."""
    for first in (0, 1):
        yield [(i, length - 1 + first - i) for i in range(first, (length + first + 1) // 2)]
    if length % 2 == 0:
        yield [(i, i + length // 2) for i in range(length // 2)]


def _parts(vector: Vector, pairs: Pairs) -> tuple[Vector, Vector]:
    """The even and the odd vector that add up to this one."""
    values, odd = vector.values, [0] * len(vector.values)
    for i, j in pairs:
        odd[i] = (values[i] - values[j]) >> 1
        odd[j] = -odd[i]
    return Vector("even", list(map(int.__sub__, values, odd))), Vector("odd", odd)


def _purified(vectors: Sequence[Vector], pairs: Pairs, sign: int) -> Iterator[Vector]:
    """The combinations of these vectors that are even, or odd."""
    given = [vector.values for vector in vectors]
    defects = [[values[i] - sign * values[j] for i, j in pairs] for values in given]
    for k, coefficients in enumerate(_eliminate(_gram(defects), [range(len(given))])):
        if k not in coefficients:
            yield Vector("even" if sign > 0 else "odd", _less(given[k], coefficients, given))


def _less(values: Sequence[int], coefficients: Coefficients, others: Sequence[Sequence[int]]) -> Sequence[int]:
    for k, coefficient in coefficients.items():
        values = [
            value - ((coefficient * other) >> _PLACES) for value, other in zip(values, others[k], strict=True)
        ]
    return values


def _gram(vectors: Sequence[Sequence[int]]) -> list[list[int]]:
    """Of a long window, over both ends and a scatter of other samples: enough to show how the vectors depend."""
    places: Sequence[int] = range(length := len(vectors[0]))
    if length > _SKETCH:
        scatter = (((k * _GOLDEN & 0xFFFF) * length) >> 16 for k in range(_SKETCH * 3 // 4))
        places = sorted({*places[: _SKETCH // 8], *places[-_SKETCH // 8 :], *scatter})
    matrix = fmpz_mat([[vector[place] for place in places] for vector in vectors])
    return [list(map(int, row)) for row in (matrix * matrix.transpose()).tolist()]


def _eliminate(gram: Sequence[Sequence[int]], ranks: Sequence[Sequence[int]]) -> list[Coefficients]:
    """Each vector's coefficients on some independent ones: from each rank in turn, the longest new ones first."""
    rows, pivots = list(gram), []
    nothing = 1 << (_PLACES - 2 * _NOISE_BITS)
    for rank in ranks:
        left = list(rank)
        while left := [k for k in left if rows[k][k] > nothing]:
            pivot = max(left, key=lambda k: rows[k][k] // nothing)
            left.remove(pivot)
            pivots.append(pivot)
            rows[pivot] = lead = [(entry << _PLACES) // rows[pivot][pivot] for entry in rows[pivot]]
            for k, row in enumerate(rows):
                if k != pivot and abs(factor := row[pivot]) >> (_PLACES - _UNIT_BITS + 16):
                    rows[k] = [a - ((factor * b) >> _PLACES) for a, b in zip(row, lead, strict=True)]
    least = 1 << (_PLACES - _NOISE_BITS)
    return [{p: rows[p][k] for p in pivots if abs(rows[p][k]) > least} for k in range(len(rows))]
