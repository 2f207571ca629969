"""Exact sums of products at the speed of floating-point matrix multiplication.

Each number is cut into limbs of 20 bits. Over 4,096 rows, a sum of products of limbs stays below 2⁵³,
so BLAS adds it without rounding, in whatever order it likes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from flint import fmpq_mat, fmpz_mat
from numpy.typing import NDArray

from mcufit.errors import McufitError
from mcufit.exact.real import rational
from mcufit.tables.column import MANTISSA_BITS, Column, Floats

MAX_LIMBS = 6000

_LIMB_BITS = 20
_BASE = float(1 << _LIMB_BITS)
_BLOCK_ROWS = 4096
_BLOCKS_IN_INT64 = 1024


@dataclass(frozen=True)
class Powers:
    """A column to the powers 1 to `degree`: that many columns of the matrix."""

    column: Column
    degree: int = 1


def exact_sums(
    groups: Sequence[Powers], weights: Column | None, on_progress: Callable[[float], object]
) -> fmpq_mat:
    """MᵀWM for the matrix M of these columns. `on_progress` is told each share of the work as it is done."""
    powers = [(group.column, power) for group in groups for power in range(1, group.degree + 1)]
    plain = [_limb_count(column.bits * power) for column, power in powers]
    weighted = [_limb_count(c.bits * power + weights.bits) for c, power in powers] if weights else plain
    if sum(weighted) > MAX_LIMBS:
        cause = f"one row of terms has more than the limit of {MAX_LIMBS * _LIMB_BITS:,} bits"
        raise McufitError(cause, "Use fewer terms, or round the data to fewer digits.")

    rows = len(groups[0].column)
    total = np.zeros((sum(plain), sum(weighted)), dtype=object)
    for first in range(0, rows, _BLOCK_ROWS * _BLOCKS_IN_INT64):
        sums = np.zeros(total.shape, dtype=np.int64)
        for start in range(first, min(rows, first + _BLOCK_ROWS * _BLOCKS_IN_INT64), _BLOCK_ROWS):
            block = slice(start, min(rows, start + _BLOCK_ROWS))
            left = right = np.zeros((sum(plain), block.stop - start))
            terms = np.split(left, np.cumsum(plain)[:-1])
            _fill(terms, groups, block)
            if weights:
                right = np.zeros((sum(weighted), block.stop - start))
                factor = _cut(weights, block, np.zeros((_limb_count(weights.bits), block.stop - start)))
                for term, product in zip(terms, np.split(right, np.cumsum(weighted)[:-1]), strict=True):
                    _multiply(term, factor, product)
            sums += (left @ right.T).astype(np.int64)
            on_progress((block.stop - start) / rows)
        total += sums.astype(object)

    joined = fmpz_mat(_joined(_joined(total, plain).T, weighted).tolist())
    units = [rational(column.unit**power) for column, power in powers]
    scaled = [
        [entry * a * b for entry, b in zip(row, units, strict=True)]
        for row, a in zip(joined.tolist(), units, strict=True)
    ]
    return fmpq_mat(scaled) * rational(weights.unit if weights else Fraction(1))


def _limb_count(bits: int) -> int:
    return max(1, -(-bits // _LIMB_BITS))


def _fill(terms: Sequence[Floats], groups: Sequence[Powers], block: slice) -> None:
    remaining = iter(terms)
    for group in groups:
        power = base = _cut(group.column, block, next(remaining))
        for _ in range(1, group.degree):
            power = _multiply(power, base, next(remaining))


def _cut(column: Column, block: slice, limbs: Floats) -> Floats:
    """Fill the zeroed limbs, lowest first, with these rows of the column."""
    limbs[0] = column.parts[0][block]
    _carry(limbs)
    # Parts do not overlap, so at most two meet in one limb, and each brings at most half of the base.
    for earlier, part in enumerate(column.parts[1:], 1):
        more = np.zeros_like(limbs[: _limb_count(column.bits - earlier * MANTISSA_BITS + 1)])
        more[0] = part[block]
        limbs[: len(more)] += _carry(more)
    return limbs


def _multiply(left: Floats, right: Floats, product: Floats) -> Floats:
    """Fill the zeroed limbs of `product`."""
    for place, limb in enumerate(right):
        product[place : place + len(left)] += left * limb
    return _carry(product)


def _carry(limbs: Floats) -> Floats:
    """Bring each limb but the top one within half of the base."""
    for place in range(len(limbs) - 1):
        carry = np.rint(limbs[place] * (1 / _BASE))
        limbs[place] -= carry * _BASE
        limbs[place + 1] += carry
    return limbs


def _joined(sums: NDArray[np.object_], counts: Sequence[int]) -> NDArray[np.object_]:
    """Put each column's limbs together again, along the first axis."""
    shifts = np.array([[_LIMB_BITS * place] for count in counts for place in range(count)], dtype=object)
    return np.add.reduceat(sums << shifts, np.cumsum([0, *counts[:-1]]))
