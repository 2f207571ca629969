"""Sums of products of waves over an even grid, as series in z. They give XᵀX with no product of Taylor models."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from itertools import accumulate
from math import factorial
from operator import mul

from flint import arb, arb_mat

from mcufit.exact.real import rational
from mcufit.exact.taylor import TaylorMatrix, with_remainder
from mcufit.fits.window.design import Design

_MOST_POWER = 2


def is_wave_grid(design: Design) -> bool:
    """Whether the terms are an intercept and harmonics of the parameter, on an even grid with no weights."""
    window, (first, *others) = design.window, design.terms
    is_even = bool(window.step) and window.weights is None
    is_plain = first.power == 0 and all(term.frequency for term in others)
    return isinstance(design.fundamental, str) and is_even and is_plain


class WaveGrid:
    """The frequency is `value` + `radius`·z. Time t runs from the middle, so every odd function sums to zero."""

    def __init__(self, design: Design, value: Fraction, radius: Fraction, order: int) -> None:
        length, step = design.window.length, design.window.step
        assert step
        self._design, self._value, self._radius, self._order = design, rational(value), rational(radius), order
        self._times = [rational(step * j / 2) for j in range(1 - length % 2, length, 2)]
        # Each time but the middle stands for two.
        powers = [
            list(accumulate([arb(time)] * (order + 1 + _MOST_POWER), mul, initial=arb(2 if time else 1)))
            for time in self._times
        ]
        self._powers, self._sum = arb_mat(powers).transpose(), cache(self._summed)

    def products(self, left: Sequence[str], right: Sequence[str], power: int = 0) -> TaylorMatrix:
        """Σ t**power · a · b, for each term a on the left and b on the right."""
        return TaylorMatrix.of([[self._product(a, b, power) for b in right] for a in left], self._order)

    def _product(self, left: str, right: str, power: int) -> list[arb]:
        """A product of two waves is half the sum of two others. The intercept is the cosine of order 0."""
        (a, b), sines = map(self._design.order_of, (left, right)), [n.startswith("sin") for n in (left, right)]
        if (sum(sines) + power) % 2:
            return []
        pairs = zip(self._sum(a + b, power), self._sum(a - b, power), strict=True)
        first, second = -1 if all(sines) else 1, -1 if sines == [False, True] else 1
        return [(first * upper + second * lower) / 2 for upper, lower in pairs]

    def _summed(self, multiple: int, power: int) -> list[arb]:
        """Σ t**power · cos(2π · multiple · frequency · t), or with an odd power the sine."""
        waves = (arb.sin_cos_pi_fmpq(2 * multiple * self._value * time) for time in self._times)
        moments = self._powers * arb_mat([[cosine, -sine, -cosine, sine, 1] for sine, cosine in waves])
        reach, length = 2 * multiple * arb.pi() * self._radius, self._order + 1
        # Each derivative is the wave a quarter turn on, and none passes 1.
        terms = [moments[k + power, (k - power % 2) % 4] * reach**k / factorial(k) for k in range(length)]
        remainder = moments[length + power, 4] * abs(reach) ** length / factorial(length)
        return with_remainder(terms, remainder) if self._radius else terms[:1]
