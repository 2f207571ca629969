"""The twin of the certified solve: the same roundings and the same decisions, in Python's integers.

Nothing here wraps. Where the C's words would, it refuses, and so does this.
"""

from collections.abc import Sequence
from operator import lshift, mul

from mcufit.exact.curves import RECIPROCAL_ROOTS
from mcufit.exact.types import INT32, UINT32

MAX_PASSES = 8


class UndecidedError(Exception):
    """The certificate failed."""


def _require(condition: object) -> None:
    if not condition:
        raise UndecidedError


def times_power(value: int, bits: int) -> int:
    return value << bits if bits >= 0 else value >> -bits


def bit_length(value: int) -> int:
    return value and (_size(value) | 1).bit_length()


def _size(value: int) -> int:
    return ~value if value < 0 else value


def high_product(a: int, b: int) -> int:
    """a · b / 2⁶⁴, without the product of the low words."""
    return (a * b - INT32.wrap(a) * INT32.wrap(b)) >> 64


def high_words(a: int, b: int, words: int) -> int:
    """a · b / 2 ** (32 · words), less the lowest products of words. They come to under 2⁻⁸."""
    product, below = a * b, 32 * words
    if not product >> (below - 8) & 255:
        for row in range(words - 1):
            place, word = 32 * (words - 2 - row), UINT32.wrap(b >> 32 * row)
            counted = (UINT32.wrap(a >> place) >> 16) * (word >> 16) << (place + 32)
            product -= (a % (1 << (place + 32)) * word - counted) << 32 * row
    return product >> below


def reciprocal_root(x: int) -> int:
    """(1 / (2√x) − 1) · 2³², for x in Q32."""
    start, end = RECIPROCAL_ROOTS[(x >> 26) - 16 :][:2]
    guess = start - ((start - end) * (x >> 16 & 1023) >> 10)
    e = (1 << 40) - (x * guess**2 >> 22)
    series = e + 3 * ((e >> 15) ** 2 >> 12)
    return (guess << 16) - (1 << 32) + (((series * guess >> 24) + 1) >> 1)


class Cholesky:
    """Of a matrix's lower triangle, whose diagonal is positive. It holds −A and −L, as the C does."""

    def __init__(self, rows: Sequence[Sequence[int]], words: int, pass_bits: int) -> None:
        self._words, self._pass_bits = words, pass_bits
        self.scales = scales = [(59 - row[-1].bit_length()) >> 1 for row in rows]
        lower = [[-times_power(c, scales[i] + scales[j]) for j, c in enumerate(row)] for i, row in enumerate(rows)]
        self._a = [row + [below[i] for below in lower[i + 1 :]] for i, row in enumerate(lower)]
        self._l: list[list[int]] = []
        self._pivots: list[tuple[int, int]] = []  # each a shift and a gain
        for given in lower:
            self._decompose(given)
        self._inverse = self._inverse_sizes()
        self._squares = (sum((sum(row) + len(row)) ** 2 for row in self._inverse) >> 9) + 2
        self._inverse_bits = (self._squares + (self._squares >> 9)).bit_length() - 7
        self._headroom = (self._inverse_bits + 1) >> 1
        self._drift = self._drift_bits = 0
        _require(self._inverse_bits <= 24)

    def _over_pivot(self, total: int, i: int) -> int:
        shift, gain = self._pivots[i]
        moved = total >> shift
        _require(-0x8000_0000 <= moved <= 0x7FFF_FFFF)
        return moved + (moved * gain >> 32)

    def _decompose(self, given: Sequence[int]) -> None:
        row: list[int] = []
        for j, above in enumerate(self._l):
            row.append(self._over_pivot(given[j] + sum(map(mul, row, above)), j))
        pivot = -given[-1] - sum(map(mul, row, row))
        _require(pivot >= 1 << 36)
        zeros = (64 - pivot.bit_length()) & 30
        self._pivots.append((31 - zeros // 2, reciprocal_root(pivot >> (32 - zeros))))
        self._l.append(row)

    def _inverse_sizes(self) -> list[list[int]]:
        """|L⁻¹| in Q8, row by row."""
        columns: list[list[int]] = []
        for i, row in enumerate(self._l):
            for j, column in enumerate(columns):
                column.append(self._over_pivot(sum(map(mul, row[j:], column)), i))
            columns.append([self._over_pivot(1 << 46, i)])
        return [[_size(columns[j][i - j]) >> 8 for j in range(i + 1)] for i in range(len(columns))]

    def allow_for(self, error_bits: int, least_bits: int) -> None:
        """With forgetting: each entry's error, and the length that each of the diagonal's must have."""
        largest = max(self.scales)
        sums = (sum(size >> (largest - self.scales[j]) for j, size in enumerate(row)) for row in self._inverse)
        weighted = sum((total + i + 1) ** 2 for i, total in enumerate(sums))
        drift = (weighted >> 9) + (weighted >> 12) + (self._squares >> 19) + 3
        self._drift = times_power(drift, 12 - drift.bit_length()) + 1
        self._drift_bits = drift.bit_length() - 7 + error_bits + 2 * largest - 60
        _require(self._drift_bits <= -5 and 59 - 2 * largest >= least_bits)

    def _scaled(self, side: Sequence[int]) -> tuple[int, list[int]]:
        pairs = list(zip(side, self.scales, strict=False))
        scale = 62 - max([-16 * self._words, *(bit_length(value) + k for value, k in pairs if value)])
        return scale, [times_power(value, k + scale) for value, k in pairs]

    def _forward(self, vector: Sequence[int]) -> list[int]:
        found: list[int] = []
        for i, value in enumerate(vector):
            found.append(self._over_pivot((value << 32) + sum(map(mul, self._l[i], found)), i))
        return found

    def _backward(self, vector: Sequence[int]) -> list[int]:
        found = list(vector)
        for i in reversed(range(len(found))):
            later = sum(self._l[k][i] * found[k] for k in range(i + 1, len(found)))
            found[i] = self._over_pivot((found[i] << (30 - self._headroom)) + later, i)
        return found

    def solve(self, side: Sequence[int], fine: Sequence[int], safe: int) -> list[int]:
        """Each unknown in units of 2 ** −fine. The signal's range lets the side be scaled by 2 ** safe."""
        headroom = self._headroom
        scale, residual = self._scaled(side) if self._words else (0, list(map(lshift, side, self.scales)))
        length = max(33, *(_size(value).bit_length() for value in residual))
        down = min(max(59 - length + scale - safe, 0), headroom)
        scale += 62 - length + headroom - down
        lift = 89 - headroom - length - down
        exponents = [k + bits - scale for k, bits in zip(self.scales, fine, strict=True)]
        allowed = 2 - max(exponents) - headroom
        _require(allowed >= headroom - 53)
        gained, solution = 0, [0] * len(side)
        for _ in range(MAX_PASSES):
            step = self._backward(self._forward([value >> (62 - headroom - lift) for value in residual]))
            solution = [x + times_power(d, 30 - gained) for x, d in zip(solution, step, strict=True)]
            size_bits = (3 * (sum(map(_size, step)) >> (30 - headroom)) + 20).bit_length()
            if self._inverse_bits - 30 + size_bits - gained <= allowed + self._pass_bits:
                break
            residual = [(r << lift) + sum(map(mul, row, step)) for r, row in zip(residual, self._a, strict=True)]
            lift = 30 - headroom - size_bits
            gained += lift
        else:
            raise UndecidedError
        if self._words:
            size = sum(_size(x >> 32) for x in solution) >> (24 - headroom)
            _require(self._inverse_bits - 63 + (size + 3).bit_length() <= allowed)
        found = [
            (times_power(x, e + 2 * headroom - 56) + 1) >> 1 for x, e in zip(solution, exponents, strict=True)
        ]
        if self._drift:
            total = (1 << fine[0]) + sum(map(_size, found))
            _require(((total >> (-4 - self._drift_bits)) + 1) * self._drift <= 1 << 23)
        return found

    def quadratic_form(self, side: Sequence[int], bits: int) -> int:
        """sideᵀ · inverse · side · 2 ** bits, for as many of the first unknowns as the side has."""
        headroom, (scale, scaled) = self._headroom, self._scaled(side)
        for down in (3 + headroom, headroom - 5):
            squares = sum(u * u for u in self._forward([value >> (32 + down) for value in scaled]))
            if headroom < 10 or squares.bit_length() > 16 + 2 * headroom:
                break
        return min(times_power(squares, bits + 2 * (down - scale)), 1 << 61)
