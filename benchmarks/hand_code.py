"""What hand code can make of a window's weights: rows that fold, and running sums for a polynomial."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from math import comb, gcd, lcm
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_MAX_DEGREE = 8


class RunningSums(NamedTuple):
    """Each output, times a factor that makes its weights whole, as a mix of levels. Unsigned words may wrap."""

    level_bits: list[int]
    mixes: list[list[int]]
    result_bits: int
    weights: list[list[int]]


def parities(weights: NDArray[Any]) -> list[int]:
    """For each row, 1 if it is even about the middle, -1 if it is odd, and otherwise 0."""
    return [
        next((sign for sign in (1, -1) if np.abs(row - sign * row[::-1]).max() < 1e-9 * np.abs(row).max()), 0)
        for row in weights
    ]


def running_sums(rows: Sequence[Sequence[Fraction]], low: int, high: int) -> RunningSums | None:
    """None unless every row is a polynomial whose sum fits 64 bits."""
    mixes, weights = [], []
    for row in rows:
        if not row or (mix := _mix_of(row)) is None:
            return None
        factor = Fraction(lcm(*(c.denominator for c in mix)), gcd(*(c.numerator for c in mix)))
        mixes.append([int(c * factor) for c in mix])
        weights.append([int(weight * factor) for weight in row])
    result_bits = max(_bits_of_sum(row, low, high) for row in weights)
    if result_bits > 64:
        return None
    ages = range(len(rows[0]))
    levels = ([comb(age + level, level) for age in ages] for level in range(max(map(len, mixes))))
    return RunningSums(
        [min(result_bits, _bits_of_sum(row, low, high)) for row in levels], mixes, result_bits, weights
    )


def _mix_of(row: Sequence[Fraction]) -> list[Fraction] | None:
    """Level k weighs a sample that is `age` older than the newest by C(age + k, k)."""
    by_age = list(reversed(row))
    # The k-th forward difference of level j at age 0 is C(j, k), which binomial inversion undoes.
    forward: list[Fraction] = []
    while any(by_age):
        if len(forward) > _MAX_DEGREE:
            return None
        forward.append(by_age[0])
        by_age = [later - earlier for earlier, later in pairwise(by_age)]
    return [
        sum((forward[k] * (-1) ** (k - level) * comb(k, level) for k in range(level, len(forward))), Fraction(0))
        for level in range(len(forward))
    ]


def _bits_of_sum(weights: Sequence[int], low: int, high: int) -> int:
    """Of the narrowest signed word that holds it."""
    largest = max(abs(sum(pick(w * low, w * high) for w in weights)) for pick in (min, max))
    return 32 if largest < 2**31 else 64 if largest < 2**63 else 128
