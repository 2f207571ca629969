"""Square root, quotient and angle to about 19 bits, from short tables of parabolas, with no division.

These are the bit-exact twins of the helpers in templates/arithmetic/. A curve has only a few million
positions, so each bound below is proven by trying them all: tests/nonlinear/test_curves.py does.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import isqrt
from typing import NamedTuple

from flint import arb, ctx

ONE = 1 << 30  # as a fraction
RADIAN = 1 << 29
PI = 1686629713  # π · RADIAN, rounded down

ROOT_ERROR = Fraction(1, 1 << 19)
"""Relative. The final rounding down adds one unit."""
FRACTION_ERROR = Fraction(1, 1 << 18)
ARCTANGENT_ERROR = Fraction(1, 1 << 18)
ANGLE_ERROR = FRACTION_ERROR + ARCTANGENT_ERROR + Fraction(4, RADIAN)
RECIPROCAL_ROOTS = tuple(min(isqrt((1 << 36) // k), 0xFFFF) for k in range(16, 65))
"""1 / (2√x) in Q16, at x = 16/64, 17/64, … 1: the first guess of the certified solve's pivots."""


class Parabola(NamedTuple):
    start: int
    slope: int
    bend: int


@dataclass(frozen=True)
class CurveTable:
    """A rising, concave function. A position's top 6 bits pick a segment, and the next 16 the place in it."""

    function: Callable[[arb], arb]  # of the position, counted in segments
    count: int

    @cached_property
    def segments(self) -> tuple[Parabola, ...]:
        with ctx.workprec(128):
            return tuple(map(self._segment, range(self.count)))

    def _segment(self, index: int) -> Parabola:
        """The parabola through the segment's start and two more points, placed to even out the error."""
        step = arb(15) / 32
        first, second, third = (self.function(index + step * k) for k in range(3))
        bend = (2 * second - first - third) / (2 * step * step)
        slope = (second - first) / step + bend * step
        # Rounding the bend's product down adds half a unit to the slope, on average.
        return Parabola(round(float(first)), round(float(slope / 1024) - 0.5), round(float(bend / 1024)))

    def __call__(self, position: int) -> int:
        start, slope, bend = self.segments[position >> 26]
        along = (position >> 10) & 0xFFFF
        return start + (((slope - ((bend * along) >> 16)) * along) >> 6)


# The small droop keeps the last segment below 2³².
ROOT = CurveTable(lambda x: (1 + x / 16).sqrt() * 2**31 - x * 16, 48)
RECIPROCAL = CurveTable(lambda x: (1 - 1 / (1 + x / 32)) * 2**31, 32)
ARCTANGENT = CurveTable(lambda x: (x / 32).atan() * 2**30, 33)


def quick_root(value: int) -> int:
    if not value:
        return 0
    pairs = (64 - value.bit_length()) // 2
    return ROOT(((value << (2 * pairs)) >> 32) - (1 << 30)) >> pairs


def fraction(part: int, whole: int) -> int:
    """part / whole in units of 1 / ONE, for 0 ≤ part ≤ whole. It is the twin of `fraction64` too."""
    part, whole = ((value << (64 - whole.bit_length())) >> 32 for value in (part, whole))
    return min(ONE, (part * ((1 << 31) - RECIPROCAL(whole - (1 << 31)))) >> 32)


def exact_fraction(part: int, whole: int) -> int:
    return part * ONE // whole


def angle(cosine: int, sine: int) -> int:
    """φ in cosine · cos(x) + sine · sin(x) = A · cos(x + φ), in units of 1 / RADIAN."""
    smaller, larger = sorted((abs(cosine), abs(sine)))
    turned = ARCTANGENT(2 * fraction(smaller, larger)) >> 1
    if abs(sine) > abs(cosine):
        turned = PI // 2 - turned
    if cosine < 0:
        turned = PI - turned
    return -turned if sine > 0 else turned
