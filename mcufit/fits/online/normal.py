"""The equations that the certified solve is given, in terms of the sums. docs/certified-solve.md has the proof."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import ceil
from typing import NamedTuple

from mcufit.exact.scale import ceil_log2, floor_log2, power_of_two
from mcufit.exact.types import words_for
from mcufit.fits.online.basis import Target
from mcufit.fits.online.forms import SumOfProducts, magnitude
from mcufit.fits.online.precision import LEAST_WEIGHT, Precision, quiet_of, row_sizes
from mcufit.fits.online.sums import Entry, Sums, rescaled

UNIT_BITS = 8
"""The solve works in units of its tolerance over 2 ** this."""
SCALAR_BITS = 59
"""Entries of up to this many bits are each an int64_t, and scaling them loses nothing."""
MAX_LEVERAGE = 1 << 61


class Border(NamedTuple):
    """A leverage in its steps is base + sideᵀ · matrix⁻¹ · side · 2 ** bits, over the first `order` unknowns."""

    order: int
    base: int
    bits: int


class LeverageRequest(NamedTuple):
    border: tuple[int, ...]
    least: Fraction  # no decision turns on a leverage under this, times the rows' weight


def leverage_step(sums: Sums, request: LeverageRequest) -> Fraction:
    """Of the leverage, times the rows' weight if there is an intercept. Any that matters is at least 256 steps."""
    if sums.basis.intercept:
        diagonal = [size**2 + sums.penalty[j][j] / LEAST_WEIGHT for j, size in enumerate(row_sizes(sums))]
    else:
        diagonal = [Fraction(sums.size_of(row[j]), sums.multiplier) for j, row in enumerate(sums.equations)]
    least = max(weight**2 / size for weight, size in zip(request.border, diagonal, strict=False))
    heaviest = 2 * sums.aged(0) * (sums.basis.weight.limit if sums.basis.weight else 1)
    least = max(least, request.least / (1 if sums.basis.intercept else heaviest))
    factor = 1 if sums.window.forgetting else sums.denominator
    return factor * power_of_two(floor_log2(least / (256 * factor)))


def leverage_scale(sums: Sums, request: LeverageRequest) -> tuple[int, SumOfProducts]:
    """One step of a leverage, as a numerator and a denominator."""
    step = leverage_step(sums, request)
    if not sums.basis.intercept:
        return step.numerator, ((step.denominator, ()),)
    step *= Fraction(1 << sums.frac_bits, sums.total_factor)
    return step.numerator, ((step.denominator, (sums.total,)),)


@dataclass(frozen=True)
class Fading:
    """With forgetting, [X y]ᵀ[X y] in so many words, with each column scaled by a power of two to fill them."""

    sums: Sums
    words: int

    @property
    def top_bits(self) -> int:
        return 32 * self.words - (2 if self.sums.basis.intercept else 64 - SCALAR_BITS)

    @property
    def centring_shift(self) -> int:
        return 32 * self.words + (self.words == 2)

    @cached_property
    def frac_bits(self) -> int:
        """Of the rows' total weight."""
        return self.sums.frac_bits_within(self.top_bits) - self.sums.exponents.get("w", 0)

    @cached_property
    def exponents(self) -> list[int]:
        """Each column's, and then each target's, is divided by 2 ** this."""
        sums, basis = self.sums, self.sums.basis
        limits = {name: 1 << exponent for name, exponent in sums.exponents.items()}
        ridges = [row[j] / sums.aged(0) for j, row in enumerate(sums.penalty)] + [Fraction(0)] * len(basis.targets)
        columns = zip((*basis.columns, *(target.value for target in basis.targets)), ridges, strict=True)
        room = Fraction(513, 512)  # half of what `frac_bits_within` leaves
        return [-(-ceil_log2((magnitude(column, limits) ** 2 + ridge) / room) // 2) for column, ridge in columns]

    def _power(self, i: int, j: int) -> int:
        return self.frac_bits - self.sums.frac_bits - self.exponents[i] - self.exponents[j]

    def entry(self, i: int, j: int) -> Entry:
        sums, power = self.sums, self._power(i, j)
        form, shift = rescaled(sums.entries[i][j], power)
        ridge = round(sums.penalty[i][j] * power_of_two(power + sums.frac_bits))
        return Entry((*form, (ridge << shift, ())) if ridge else form, shift)

    @cached_property
    def error(self) -> int:
        """Of any entry: that of its sums, of its shift, and of the ridge's rounding."""
        rows = enumerate(self.sums.entry_errors[: len(self.sums.basis.columns)])
        return 2 + max(ceil(e * power_of_two(self._power(i, j))) for i, row in rows for j, e in enumerate(row))

    @property
    def error_follows_weight(self) -> bool:
        """Whether the weight is the largest entry, so that the centred entries' error is in proportion to it."""
        return self.sums.basis.intercept and not (self.sums.basis.clock or self.sums.ridge)

    def centred_error(self, largest: Fraction) -> Fraction:
        """Of a centred entry, where no entry before centring is past `largest`. 4.6 is 4.02 · 8 / 7."""
        return Fraction(23, 5) * self.error * largest / (1 << self.centring_shift)

    @cached_property
    def quiet(self) -> Fraction:
        """The least that a diagonal entry can be, once centred, while no input has gone quiet."""
        basis = self.sums.basis
        least = min(Fraction(basis.sizes[j] ** 2, 4 ** self.exponents[j]) for j in basis.slopes)
        return quiet_of(basis) * least * power_of_two(self.frac_bits)

    @property
    def drift(self) -> Fraction:
        """What part of itself the sums' errors can move a solution by, once an input is as quiet as that."""
        if not self.sums.basis.intercept:
            return self.error / self.quiet
        weight = self.sums.aged(0) * power_of_two(self.frac_bits)
        error = self.centred_error(weight if self.error_follows_weight else power_of_two(self.top_bits))
        return max(error, Fraction(32)) * (1 << self.centring_shift) / (self.quiet * weight)

    def tolerance_bits(self, precision: Precision, k: int) -> int:
        """For target k: 2 ** −this is within every slope's tolerance, in the scaled columns' terms."""
        basis, own = self.sums.basis, self.exponents[len(self.sums.basis.columns) + k]
        tolerances = precision.tolerances[basis.targets[k].first :]
        return max(4, *(own - self.exponents[j] - floor_log2(tolerances[j]) for j in basis.slopes))


class NormalEquations:
    """The lower triangle for the slopes, and a right-hand side for each target and then for each border.

    Exact sums are centred as they are gathered. Those that fade are centred afterwards, from `weight` and `first`.
    """

    def __init__(self, precision: Precision, leverages: Sequence[LeverageRequest]) -> None:
        self._sums, self._basis = sums, basis = precision.sums, precision.sums.basis
        self._fading = Fading(sums, precision.fading_words) if precision.fading_words else None
        self.size, count = len(basis.slopes), len(basis.columns)
        self.is_centred_late = bool(self._fading and basis.intercept)

        self.matrix = [self._entry(j, i) for i in basis.slopes for j in basis.slopes if j <= i]
        self.sides = [[self._entry(i, count + k) for i in basis.slopes] for k in range(len(basis.targets))]
        self.weight, self.first = Entry(()), list[Entry]()
        if self.is_centred_late:
            self.weight, *self.first = (self._entry(0, j) for j in range(count + len(basis.targets)))
        self.borders = list(map(self._add_border, leverages))

        self.fine: list[list[int]] = []  # for each target, each unknown is found in units of 2 ** −this
        self.lifts: dict[int, int] = {}  # such a unit is 2 ** this of the coefficient's steps
        for k, target in enumerate(basis.targets):
            self.fine.append([])
            for i in basis.slopes:
                unit = floor_log2(precision.tolerances[target.first + i]) - UNIT_BITS
                fine = -unit
                if fading := self._fading:
                    fine = fading.tolerance_bits(precision, k) + UNIT_BITS
                    unit = fading.exponents[count + k] - fading.exponents[i] - fine
                self.fine[-1].append(fine)
                self.lifts[target.first + i] = unit - precision.coefficients[target.first + i].exponent

    def _entry(self, i: int, j: int) -> Entry:
        if self._fading:
            return self._fading.entry(i, j)
        sums = self._sums
        return self._centred(i, sums.equations[i][j], _times(sums.entries[0][j], ((sums.denominator, ()),)))

    def _centred(self, i: int, value: SumOfProducts, first: SumOfProducts) -> Entry:
        """Row i of a column, given that column's entry in the intercept's row."""
        if not self._basis.intercept:
            return Entry(value)
        row = self._sums.entries[0]
        return Entry((*_times(value, row[0]), *((-c, each) for c, each in _times(row[i], first))))

    def _add_border(self, request: LeverageRequest) -> Border:
        basis, border, step = self._basis, request.border, leverage_step(self._sums, request)
        weights = [*border, *[0] * (len(basis.columns) - len(border))]
        if fading := self._fading:
            scaled = [Fraction(weight, 1 << e) for weight, e in zip(weights, fading.exponents, strict=False)]
            lift = fading.top_bits - 1 - ceil_log2(max(map(abs, scaled)))
            entries = [Entry(((round(each * power_of_two(lift)), ()),)) for each in scaled]
            self.first += entries[: basis.intercept]
            self.sides.append(entries[basis.intercept :])
            bits = (fading.centring_shift if basis.intercept else fading.frac_bits) - 2 * lift - floor_log2(step)
        else:
            self.sides.append([self._centred(i, ((weights[i], ()),), ((weights[0], ()),)) for i in basis.slopes])
            bits = floor_log2(self._sums.denominator / step)
        return Border(len(border) - basis.intercept, int(basis.intercept * border[0] ** 2 / step), bits)

    @cached_property
    def words(self) -> int:
        """Of each entry, or 0 where an int64_t serves."""
        if self._fading:
            return 0 if self._fading.words == 2 else self._fading.words
        size = max(self._sums.size_of(entry.form) for row in (self.matrix, *self.sides) for entry in row)
        # The targets' own squares bound the sides once those are scaled.
        size = max(size, *map(self._largest_squares, self._basis.targets))
        return 0 if size.bit_length() <= SCALAR_BITS else words_for(size)

    def _largest_squares(self, target: Target) -> int:
        """A bound on the target's own entry on the diagonal, if the matrix had one."""
        sums, intercept = self._sums, self._basis.intercept
        if fading := self._fading:
            weight = sums.aged(0) * power_of_two(sums.frac_bits_within(fading.top_bits))
            return ceil(weight * Fraction(513, 512) * (weight / (1 << fading.centring_shift) if intercept else 1))
        total = sums.bounds[sums.total]
        return (total**2 if intercept else total) * target.size**2 * sums.denominator

    @cached_property
    def safe_bits(self) -> list[int]:
        """For each target, the power of two that takes the root of that bound to at most √0.7 in Q30."""
        return [floor_log2(Fraction(7 << 60, 10 * self._largest_squares(t))) // 2 for t in self._basis.targets]

    @property
    def pass_bits(self) -> int:
        """The last pass may be out by 32 units times 2 ** this: more where the sums are exact, or are not cut."""
        return int(not self.words) if self._fading else 2

    @property
    def centring_shift(self) -> int:
        return self._faded.centring_shift

    @property
    def error_follows_weight(self) -> bool:
        return self._faded.error_follows_weight

    @property
    def lifts_young(self) -> bool:
        """Two words have none to spare in the first rows, so those are moved up, and their pushes are counted."""
        return self.is_centred_late and self.error_follows_weight and self._sums.words == 2

    @property
    def error_bits(self) -> int:
        """A centred entry is within 2 ** this. If that follows the weight, the weight's bit length is added."""
        fading = self._faded
        if not self.is_centred_late:
            return fading.error.bit_length()
        bits = ceil_log2(fading.centred_error(Fraction(1)))
        return bits if fading.error_follows_weight else max(bits + fading.top_bits, self.least_error_bits)

    @property
    def least_error_bits(self) -> int:
        """Centring's own error of 3 gets an eighth of the bound, or 3/16 of that which counts the pushes."""
        return 4 if self.lifts_young else 5

    @property
    def quiet_bits(self) -> int:
        """The least bit length of the diagonal's entries; with an intercept, less that of the weight."""
        return floor_log2(self._faded.quiet) - (self.centring_shift + 1) * self.is_centred_late

    @property
    def _faded(self) -> Fading:
        assert self._fading
        return self._fading


def _times(one: SumOfProducts, other: SumOfProducts) -> SumOfProducts:
    return tuple((a * b, (*left, *right)) for a, left in one for b, right in other if a * b)
