"""Each non-linear function: what it needs, the bound on its error, and its bit-exact twin.

docs/nonlinear-outputs.md has the argument for each bound. A quantity's raw value is an int32 in steps of `unit`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import ceil, isqrt
from typing import ClassVar, NamedTuple

from mcufit.exact import curves
from mcufit.exact.curves import ONE
from mcufit.exact.scale import norm, root_above
from mcufit.exact.types import INT32
from mcufit.fits.window.nonlinear.hidden import Need

NONE = INT32.high  # a raw value that is no answer
THD_CEILING = 16
MOST_ROOT_ERROR = 1 << 24  # in raw steps, whatever max_error says: the grids leave this much of a word spare
HOPELESS = Fraction(1 << 4000)  # the error where a bound's conditions do not hold
Errors = Sequence[Fraction]


class Given(NamedTuple):
    """The integers that a twin works on."""

    inputs: Sequence[int]
    variance: int
    parameters: Mapping[str, int]
    kept: Sequence[int] = ()  # once samples are left out: the mean square, and any total that it is held against


class Setting(NamedTuple):
    """The choices that planning makes."""

    floor: Fraction  # on the denominator, in physical units
    exact: bool  # roots and quotients bit by bit, where the tables are not good enough
    slack: int = 0  # the first input's error, in its own steps

    def threshold(self, grid: Fraction, share: Fraction = Fraction(3, 4)) -> int:
        """What the computed denominator is held against."""
        over, under = self.floor.numerator * share.numerator, self.floor.denominator * share.denominator
        return -(-over * grid.denominator // (under * grid.numerator))  # Fractions would slow a replay

    def root(self, value: int) -> int:
        return isqrt(value) if self.exact else curves.quick_root(value)

    def fraction(self, part: int, whole: int) -> int:
        return (curves.exact_fraction if self.exact else curves.fraction)(part, whole)

    @property
    def root_error(self) -> Fraction:
        return Fraction(0) if self.exact else curves.ROOT_ERROR

    @property
    def fraction_error(self) -> Fraction:
        return Fraction(1, ONE) if self.exact else curves.FRACTION_ERROR


@dataclass(frozen=True)
class Quantity(ABC):
    needs: tuple[Need, ...]
    unit: Fraction
    low: Fraction
    high: Fraction

    floors: ClassVar[tuple[Fraction, Fraction] | None] = (
        None  # in counts: planned for, and the least worth stating
    )

    @abstractmethod
    def error(self, errors: Errors, setting: Setting) -> Fraction:
        """A bound on the raw value's error, given those of the needs."""

    @abstractmethod
    def raw(self, given: Given, setting: Setting) -> int: ...


def _sum_of_squares(values: Sequence[int]) -> int:
    return sum(value * value for value in values)


class Magnitude(Quantity):
    """The RMS of one harmonic."""

    def error(self, errors: Errors, setting: Setting) -> Fraction:
        moved = norm(errors)
        return moved + setting.root_error * (self.high + moved) + self.unit

    def raw(self, given: Given, setting: Setting) -> int:
        return setting.root(_sum_of_squares(given.inputs))


class Phase(Quantity):
    floors = Fraction(8), Fraction(1, 4)
    share = Fraction(5, 8)  # of the floor, for the larger part of the phasor

    def error(self, errors: Errors, setting: Setting) -> Fraction:
        moved = norm(errors)
        if 10 * (moved + 2 * self.needs[0].grid) > setting.floor:
            return HOPELESS
        return Fraction(101, 100) * moved / (self.share * setting.floor) + curves.ANGLE_ERROR

    def raw(self, given: Given, setting: Setting) -> int:
        if max(map(abs, given.inputs)) < setting.threshold(self.needs[0].grid, self.share):
            return NONE
        return curves.angle(*given.inputs)


class Distortion(Quantity):
    """The first two needs are the fundamental's."""

    floors = Fraction(32), Fraction(1, 4)

    def error(self, errors: Errors, setting: Setting) -> Fraction:
        grid = self.needs[0].grid
        below, above = norm(errors[:2]) + 2 * grid, norm(errors[2:]) + 2 * grid
        if 32 * below > setting.floor:
            return HOPELESS
        moved = (above + (THD_CEILING + Fraction(1, 100)) * below) / (setting.floor * Fraction(7, 10))
        return moved + THD_CEILING * (Fraction(201, 100) * setting.root_error + setting.fraction_error)

    def raw(self, given: Given, setting: Setting) -> int:
        below, above = (setting.root(_sum_of_squares(part)) for part in (given.inputs[:2], given.inputs[2:]))
        if below < setting.threshold(self.needs[0].grid) or above > THD_CEILING * below:
            return NONE
        return setting.fraction(above, THD_CEILING * below)


def fine_square(value: int) -> int:
    """value² / 2⁶⁴, within 3."""
    high, low = value >> 32, value & 0xFFFFFFFF
    return high * high + ((high * (low >> 1)) >> 30)


@dataclass(frozen=True)
class Energy(Quantity):
    """Made of a `MeanSquare`. Its needs are the mean, if any; the rest of `added`; and those taken away."""

    step: Fraction  # the mean square counts in step², and the needs in `step`, or if they are fine in step / 2³²
    lost: Fraction  # the most that the variance lacks, where squared counts drop low bits
    means: int
    added: int
    kept_error: Fraction | None  # of the mean square's root once samples are left out, before it is rounded

    @property
    def is_fine(self) -> bool:
        return any(need.grid < self.step for need in self.needs)

    def mean_square(self, given: Given, count: int | None = None) -> int:
        """From the variance and the first so many needs; by default, all."""
        if given.kept:
            return given.kept[count is not None]
        squares = [fine_square(each) if self.is_fine else each * each for each in given.inputs[:count]]
        return max(0, given.variance + sum(squares[: self.added]) - sum(squares[self.added :]))

    def square_error(self, errors: Errors, size: Fraction) -> Fraction:
        """Of a mean square whose needs have a 2-norm of at most `size`."""
        moved = norm(errors)
        return 2 * size * moved + moved * moved + (3 * len(errors) + 2) * self.step**2 + self.lost


@dataclass(frozen=True)
class RootMeanSquare(Energy):
    size: Fraction  # bounds the 2-norm of the needs
    gain: Fraction | None = None  # where nothing cancels, that norm is also at most this times the true value
    neglected: Fraction = Fraction(0)  # the share of the true mean square that the needs may leave out

    def error(self, errors: Errors, setting: Setting) -> Fraction:
        moved = root_above(self.square_error(errors, self.size))
        if self.gain:
            moved = min(moved, 2 * self.gain * norm(errors) + root_above(self.square_error(errors, Fraction(0))))
        moved += self.neglected * self.high
        if self.kept_error:
            moved = max(moved, self.kept_error + 2 * self.step)
        return moved + setting.root_error * (self.high + moved) + self.unit

    def raw(self, given: Given, setting: Setting) -> int:
        return setting.root(self.mean_square(given))


@dataclass(frozen=True)
class Determination(Energy):
    """R². The residual's mean square is at most 2**spread times the total."""

    spread: int

    floors = Fraction(1), Fraction(1, 256)

    def square_error(self, errors: Errors, size: Fraction) -> Fraction:
        moved = self.kept_error or 0
        return max(super().square_error(errors, size), 2 * size * moved + moved * moved + 2 * self.step**2)

    def error(self, errors: Errors, setting: Setting) -> Fraction:
        # Errors grow no faster than the total, so the worst is at the smallest that can pass the threshold.
        least, most = setting.floor / 2, 1 << self.spread
        total = (self.square_error(errors[: self.means], least) + self.step**2) / least**2
        left = self.square_error(errors, least * root_above(Fraction(self.means + most))) / least**2
        if total > Fraction(1, 4):
            return HOPELESS
        return (left + most * (total + self.step**2 / least**2)) / (1 - total) + most * setting.fraction_error

    def least_total(self, setting: Setting) -> int:
        return ceil((setting.floor * Fraction(3, 4) / self.step) ** 2)

    def raw(self, given: Given, setting: Setting) -> int:
        total = self.mean_square(given, self.means)
        if total < self.least_total(setting):
            return NONE
        return (ONE >> self.spread) - setting.fraction(min(self.mean_square(given) >> self.spread, total), total)


@dataclass(frozen=True)
class Arrival(Quantity):
    """time_to(). Its needs are the gap to the value, and the line's travel towards it within the horizon."""

    parameter: str  # if any; it adds `multiplier` steps to the gap for each count
    multiplier: int
    rounding: Fraction  # the most that rounding the multiplier costs

    floors = Fraction(1, 4), Fraction(1, 1024)

    def error(self, errors: Errors, setting: Setting) -> Fraction:
        gap, travel = errors[0] + self.rounding + self.needs[0].grid, errors[1] + self.needs[0].grid
        if 32 * travel > setting.floor:
            return HOPELESS
        return self.high * ((2 * gap + travel) / (setting.floor * Fraction(7, 10)) + setting.fraction_error)

    def tolerance(self, setting: Setting) -> int:
        """A computed gap no larger than this may be no gap at all."""
        return setting.slack + ceil(self.rounding / self.needs[0].grid)

    def raw(self, given: Given, setting: Setting) -> int:
        gap, travel = given.inputs
        gap += self.multiplier * given.parameters.get(self.parameter, 0)
        if gap <= self.tolerance(setting):
            return 0
        if travel < setting.threshold(self.needs[0].grid) or gap > travel:
            return NONE
        return setting.fraction(gap, travel)
