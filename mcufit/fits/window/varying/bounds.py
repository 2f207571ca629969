"""Bounds that grow with ρ, the RMS of a signal's samples less their centre, in counts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from mcufit.exact.scale import norm
from mcufit.fits.window.varying.vectors import Slice

ZERO = Fraction(0)


@dataclass(frozen=True)
class Bound:
    """slope · ρ + constant."""

    slope: Fraction = ZERO
    constant: Fraction = ZERO

    def __add__(self, other: "Bound") -> "Bound":
        return Bound(self.slope + other.slope, self.constant + other.constant)

    def __mul__(self, factor: Fraction) -> "Bound":
        return Bound(self.slope * factor, self.constant * factor)

    def at(self, deviation: Fraction) -> Fraction:
        return self.slope * deviation + self.constant


def norm_of(bounds: Iterable[Bound]) -> Bound:
    """Of a vector whose entries have these bounds."""
    slopes, constants = zip(*((each.slope, each.constant) for each in bounds), strict=True)
    return Bound(norm(slopes), norm(constants))


class PairBound(NamedTuple):
    """both · ρ₁ρ₂ + left · ρ₁ + right · ρ₂ + constant, for two signals or the same one twice."""

    both: Fraction = ZERO
    left: Fraction = ZERO
    right: Fraction = ZERO
    constant: Fraction = ZERO

    @classmethod
    def of(cls, a: Bound, b: Bound) -> "PairBound":
        return cls(a.slope * b.slope, a.slope * b.constant, a.constant * b.slope, a.constant * b.constant)

    def plus(self, other: "PairBound", factor: Fraction = Fraction(1)) -> "PairBound":
        return PairBound(*(a + b * factor for a, b in zip(self, other, strict=True)))

    def at(self, first: Fraction, second: Fraction) -> Fraction:
        return (self.both * second + self.left) * first + self.right * second + self.constant


@dataclass(frozen=True)
class Sized:
    """A vector in words of this step: the 2-norm of its exact value, and the error of each entry."""

    step: Fraction
    size: Bound
    errors: Sequence[Bound]

    def error(self, entries: Slice) -> Bound:
        return norm_of(self.errors[entries.places])


class TooCoarseError(Exception):
    """Words of this size cannot hold the plan."""
