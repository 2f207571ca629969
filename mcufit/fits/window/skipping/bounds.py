"""The proof: how large each value of a refit can be, and how far from its exact value.

docs/leaving-out.md has the argument. Values count in whole steps. Norms are 2-norms.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from mcufit.exact.scale import floor_log2, power_of_two, root_above
from mcufit.fits.window.skipping.hat import NEGLIGIBLE, Hat

ALLOWANCE = Fraction(1, 1 << 10)
"""The proof assumes that rounding moves no eigenvalue, and no size, by this share. `is_sound` confirms that."""
_SLACK = 1 + 8 * ALLOWANCE


def _root(value: Fraction | int) -> Fraction:
    return root_above(Fraction(value))


@dataclass(frozen=True)
class Arithmetic:
    """Words of so many bits. Those that stand for a fraction have `point` bits after the point."""

    bits: int
    point: int

    def rounding(self, products: int) -> Fraction:
        """Of a sum of products. 32-bit words add exact products and round once; 64-bit words round each down."""
        return Fraction(1, 2) if self.bits == 32 else Fraction(products)

    @property
    def settled(self) -> int:
        """Newton's method for an inverse takes one more step once it misses by no more than this."""
        return 1 << (self.point // 2 - 2)

    @property
    def inversion(self) -> Fraction:
        """The inverse that it ends with is the exact one of a pivot that is out by so many steps."""
        return 2 * self.rounding(1) + Fraction(1, 8)

    def fraction(self, value: Fraction) -> int:
        return round(value * (1 << self.point))

    @property
    def step(self) -> Fraction:
        return power_of_two(-self.point)

    @property
    def table_error(self) -> Fraction:
        return self.step / 2 + NEGLIGIBLE


@dataclass(frozen=True)
class Sizes:
    """For every pattern of up to `skip` samples, and levels of size 1 at most."""

    hat: Hat
    skip: int

    def least_pivot(self, count: int) -> Fraction:
        """No eigenvalue or pivot of I − H's block for so many samples is less, computed or exact."""
        return 1 - self.hat.leverage_of(count) - 2 * ALLOWANCE

    @cached_property
    def pivot(self) -> Fraction:
        return self.least_pivot(self.skip)

    @cached_property
    def leverage(self) -> Fraction:
        return 1 - self.pivot

    def arithmetic(self, bits: int) -> Arithmetic:
        """A fraction must hold the inverse of any pivot."""
        return Arithmetic(bits, bits - 2 - floor_log2(1 / self.pivot))

    @cached_property
    def levels(self) -> Fraction:
        return _root(self.hat.length)

    @cached_property
    def coordinates(self) -> Fraction:
        return self.levels * _root(1 / self.pivot)

    @cached_property
    def residual(self) -> Fraction:
        """Of one sample, kept or not."""
        return 1 + _root(self.hat.leverages[0]) * self.coordinates

    @cached_property
    def distances(self) -> Fraction:
        """The residuals of all the samples that are left out."""
        return _root(self.skip) + _root(self.leverage) * self.coordinates

    @property
    def largest(self) -> Fraction:
        """Of any computed value."""
        return max(self.coordinates, self.distances) * _SLACK


@dataclass(frozen=True)
class Errors:
    """For levels of up to `reach` steps, each out by up to `level`."""

    sizes: Sizes
    words: Arithmetic
    reach: Fraction
    level: Fraction

    @cached_property
    def _row(self) -> Fraction:
        """Of a row of a table."""
        return self.words.table_error * _root(self.sizes.hat.terms)

    @cached_property
    def coordinate_size(self) -> Fraction:
        return self.sizes.coordinates * self.reach * _SLACK

    @cached_property
    def first_coordinate(self) -> Fraction:
        """Of each coordinate before any sample is left out. The plan's own sums are held to this too."""
        length = self.sizes.hat.length
        table = self.words.table_error * length * (self.reach + self.level)
        return max(Fraction(2), table + self.level * self.sizes.levels + self.words.rounding(length))

    @cached_property
    def block(self) -> Fraction:
        """The computed factors are the exact ones of a matrix that is this far from I − H's block."""
        sizes, words, skip = self.sizes, self.words, self.sizes.skip
        table = 2 * self._row * _root(sizes.hat.leverages[0]) + self._row**2
        multipliers = _root((skip - 1) * sizes.leverage / sizes.pivot)
        roundings = words.rounding(sizes.hat.terms) + words.rounding(skip) + multipliers * words.rounding(1)
        roundings += words.inversion
        return skip * (table + roundings * words.step * _SLACK)

    def fitted(self, row: Fraction, coordinates: Fraction) -> Fraction:
        """Of a table's row, of that size, times coordinates that are out by so much."""
        return row * coordinates + self._row * self.coordinate_size + self.words.rounding(self.sizes.hat.terms)

    @cached_property
    def coordinates(self) -> Fraction:
        sizes, words, skip, terms = self.sizes, self.words, self.sizes.skip, self.sizes.hat.terms
        distances = sizes.distances * self.reach * _SLACK
        first_residual = self.fitted(Fraction(0), Fraction(0)) + self.level
        substitutions = (2 * words.rounding(skip) + words.rounding(1)) * _SLACK
        equations = _root(skip) * (first_residual + substitutions) + self.block * distances
        solved = (_root(terms) * self.first_coordinate + _root(sizes.leverage) * equations) / sizes.pivot
        return solved + self._row * _root(skip) * distances + _root(terms) * words.rounding(skip)

    @cached_property
    def residual(self) -> Fraction:
        return self.fitted(_root(self.sizes.hat.leverages[0]), self.coordinates) + self.level

    @cached_property
    def output(self) -> Fraction:
        """Of a linear output whose coordinates have a norm of 1, as multipliers that fill a word."""
        multipliers = (_root(self.sizes.hat.terms) * self.coordinate_size + 1) * power_of_two(1 - self.words.bits)
        return self.coordinates * (1 + NEGLIGIBLE) + multipliers + 16 * NEGLIGIBLE * self.coordinate_size

    def decision(self, scaling: Fraction) -> Fraction:
        """Of a distance from the fit of the others, and of a difference of two roots of what Σr² would lose.

        `scaling` is the error that a residual gains on its way to the scale on which signals are compared.
        """
        sizes, residual = self.sizes, self.residual + scaling
        inverse = self.block / sizes.pivot**2
        size = sizes.residual * self.reach * _SLACK
        distance = residual / sizes.pivot + size * inverse + self.words.rounding(1)
        limit = 1 + size * self.words.table_error + self.words.rounding(1)
        # What Σr² would lose is the distance times the residual, so its root is out by no more than the distance.
        return 2 * distance + limit

    @property
    def is_sound(self) -> bool:
        errors = self.coordinates + self.residual / self.sizes.pivot
        return self.block <= ALLOWANCE and errors <= ALLOWANCE * self.reach
