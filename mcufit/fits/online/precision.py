"""How many bits the coefficients need, how near the certified solve must come, and the error that they leave.

docs/certified-solve.md gives the argument that this module computes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import ceil, isqrt
from operator import mul

from mcufit.exact.scale import ceil_log2, floor_log2, power_of_two
from mcufit.fits.online.basis import Basis, Target
from mcufit.fits.online.forms import Polynomial, magnitude, monomials
from mcufit.fits.online.requests import (
    FieldRequest,
    LinearRequest,
    RmsRequest,
    half_count,
    prediction_of,
)
from mcufit.fits.online.sums import Sums

LEAST_WEIGHT = Fraction(1, 256)
"""With forgetting, rows whose weights add up to less than this are no fit."""
FLAT = Fraction(1, 1 << 16)
"""With forgetting, time_to cannot be told for a line on its value that moves less than this, in counts."""
LEAST_FREEDOM = Fraction(1, 512)
"""With forgetting, a standard error needs the weights to add up to this much more than the terms."""
COEFFICIENT_SHARE = Fraction(2, 3)
"""The part of an output's slack that goes to the coefficients' error."""
SCALING_SHARE = ROUNDING_SHARE = Fraction(1, 6)
"""Those that go to the last multiply, and to shortening long multipliers."""


@dataclass(frozen=True)
class Coefficient:
    """bⱼ = integer · 2 ** exponent."""

    exponent: int
    words: int
    reach: int  # the certified solve gives only integers of less than this size

    @property
    def step(self) -> Fraction:
        return power_of_two(self.exponent)

    @property
    def bound(self) -> int:
        """The integer's size is below this."""
        return 1 << (32 * self.words - 1)


@dataclass(frozen=True)
class Precision:
    """Coefficients are numbered through all targets, as `Target.first` says.

    The certified solve runs if there are `tolerances`. Each slope's error, over its tolerance, then adds up to
    less than 1 for each target. An intercept's tolerance is for the error that fading sums give its mean.
    """

    sums: Sums
    coefficients: tuple[Coefficient, ...]
    tolerances: tuple[Fraction, ...] = ()
    margins: tuple[int, ...] = ()  # for an exact solve of fading sums, XᵀX less these must be positive definite
    fading_words: int = 0  # of each entry that the certified solve makes of fading sums
    released_bits: int = 0  # the fraction bits that release 0.2.0 gave these fading sums

    @property
    def can_eliminate(self) -> bool:
        """Whether there is an exact solve."""
        return not self.sums.words

    def error(self, weights: Sequence[Fraction]) -> Fraction:
        """A bound on the error of Σ wⱼ · bⱼ, where each |wⱼ| is at most its weight."""
        basis, gains, errors = self.sums.basis, _gains(self.sums, weights), list[Fraction]()
        if self.can_eliminate:
            steps = (each.step for each in self.coefficients)
            errors.append(_twice(self.sums) * sum(map(mul, gains, steps), Fraction(0)))
        if self.tolerances:
            errors.append(self.rounding_error(gains))
            for target in basis.targets:
                parts = list(map(mul, gains, self.tolerances))[target.first :][: len(basis.columns)]
                errors[-1] += max(parts[basis.intercept :]) + basis.intercept * parts[0]
        return max(errors)

    def rounding_error(self, gains: Sequence[Fraction]) -> Fraction:
        """After the certified solve, slopes are rounded to nearest. An intercept is within one step."""
        basis = self.sums.basis
        steps = [Fraction(1, 2) if j in basis.slopes else 1 for j in range(len(basis.columns))]
        parts = zip(gains, self.coefficients, steps * len(basis.targets), strict=True)
        return sum((gain * each.step * count for gain, each, count in parts), Fraction(0))

    def limit(self, coefficient: Coefficient) -> int:
        """A solve refuses an integer of this size or more."""
        return coefficient.bound if self.can_eliminate else coefficient.reach

    def largest(self, target: Target) -> list[Fraction]:
        """A bound on the size of each of its coefficients."""
        own = self.coefficients[target.first :][: len(self.sums.basis.columns)]
        return [self.limit(each) * each.step for each in own]

    def squares_error(self, target: Target) -> Fraction:
        """A bound on the error of Σ weight · residual² that comes from the sums' own, in their last bit."""
        basis, errors = self.sums.basis, self.sums.entry_errors
        sizes = [*enumerate(self.largest(target)), (len(basis.columns) + basis.targets.index(target), Fraction(1))]
        return sum((errors[i][j] * a * b for i, a in sizes for j, b in sizes), Fraction(0))


def swing_of(basis: Basis, target: Target) -> Fraction:
    """How far one column must be able to move the target: more than the whole signal in one count of an input."""
    return target.extent / target.step * basis.steepest


def quiet_of(basis: Basis) -> Fraction:
    """With forgetting, the least eigenvalue that XᵀX may have once each column's largest size is scaled to 1."""
    widest = max(1, *(each.limit for each in basis.inputs), min(basis.sweep, 1 << 24))
    return Fraction(1, 16 * widest**2)


def linear_weights(basis: Basis, value: Polynomial) -> list[Fraction]:
    count = len(basis.columns) * len(basis.targets)
    return [magnitude(value.derivative(f"b{j}"), basis.limits) for j in range(count)]


def rms_weights(sums: Sums, target: Target, factor: Fraction) -> list[Fraction]:
    sizes = row_sizes(sums)
    return [factor * each.step * size * (each == target) for each in sums.basis.targets for size in sizes]


def _budgets(sums: Sums, requests: Sequence[FieldRequest]) -> list[tuple[list[Fraction], Fraction, int]]:
    """For each output: the coefficients' gains, the error that they may cause, and how many targets it has."""
    basis, found = sums.basis, []
    needs = [(linear_weights(basis, r.value), r.slack) for r in requests if isinstance(r, LinearRequest)]
    needs += [(rms_weights(sums, r.target, r.factor), r.slack) for r in requests if isinstance(r, RmsRequest)]
    needs = needs or [(linear_weights(basis, prediction_of(basis, t)), half_count(t)) for t in basis.targets]
    for weights, slack in needs:
        targets = {j // len(basis.columns) for j, weight in enumerate(weights) if weight}
        found.append((_gains(sums, weights), slack * COEFFICIENT_SHARE, len(targets)))
    return found


def _unseen(size: int) -> Fraction:
    """A column that no output shows still carries the intercept, so it keeps a fair part of a count."""
    return Fraction(1, 16 * size)


def exact_precision(sums: Sums, requests: Sequence[FieldRequest]) -> Precision:
    """The coefficients' formats. Saved models hold them, so they owe nothing to the choice of a solve."""
    basis, budgets, coefficients = sums.basis, _budgets(sums, requests), []
    for target in basis.targets:
        for j, size in enumerate(basis.sizes, target.first):
            shares = (budget / (targets * gains[j]) for gains, budget, targets in budgets if gains[j])
            step = min((share / (_twice(sums) * len(basis.columns)) for share in shares), default=_unseen(size))
            reach_bits = ceil_log2(swing_of(basis, target) / size)
            bits = max(reach_bits - floor_log2(step), 1) + 1
            words = ceil(bits / 32)
            exponent = floor_log2(step) - (32 * words - bits) // 2
            reach = 1 << min(max(reach_bits + 2 - exponent, 1), 32 * words - 1)
            coefficients.append(Coefficient(exponent, words, reach))
    return Precision(sums, tuple(coefficients))


def with_tolerances(exact: Precision, requests: Sequence[FieldRequest]) -> Precision:
    """The certified solve gets what rounding the coefficients leaves of each output's budget."""
    sums, basis, tolerances = exact.sums, exact.sums.basis, []
    budgets = _budgets(sums, requests)
    spare = [(gains, (budget - exact.rounding_error(gains)) / targets) for gains, budget, targets in budgets]
    for_mean = Fraction(1, 16) if sums.window.forgetting and basis.intercept else Fraction(0)
    for j in range(len(exact.coefficients)):
        i = j % len(basis.columns)
        allowed = min((rest / gains[j] for gains, rest in spare if gains[j]), default=_unseen(basis.sizes[i]))
        tolerances.append(
            power_of_two(floor_log2(allowed * (1 - for_mean))) if i in basis.slopes else allowed * for_mean
        )
    return replace(exact, tolerances=tuple(tolerances))


def row_sizes(sums: Sums) -> list[int]:
    return [_row_size(sums, column) for column in sums.basis.columns]


def _row_size(sums: Sums, column: Polynomial) -> int:
    """A bound on its weighted RMS over the rows. With forgetting, rows grow older than a clock's span."""
    basis = sums.basis
    if sums.window.forgetting is None or not (basis.clock and column.derivative(basis.clock.symbol)):
        return int(magnitude(column, basis.limits))
    total = sum(abs(c) * sums.true_size(each) for each, c in monomials(column * column).items())
    return isqrt(ceil(2 * total * (basis.weight.limit if basis.weight else 1) / LEAST_WEIGHT)) + 1


def _twice(sums: Sums) -> int:
    """Rounding a coefficient costs one step. Wide sums that fade have the bits to cost no more than one again."""
    return 1 if sums.window.forgetting is None else 2


def _gains(sums: Sums, weights: Sequence[Fraction]) -> list[Fraction]:
    """What each coefficient's error adds to that of a weighted sum of them."""
    gains = list(weights)
    if sums.basis.intercept:
        # The intercept comes from the other, rounded, coefficients and the columns' means.
        sizes = row_sizes(sums)
        for target in sums.basis.targets:
            for j in sums.basis.slopes:
                gains[target.first + j] += weights[target.first] * sizes[j]
    return gains


def column_rate(basis: Basis) -> Fraction:
    """For a straight line: how much its column grows for each physical unit of the input."""
    only = basis.axis
    assert only
    return monomials(basis.columns[-1])[(only.symbol,)] / only.channel.scale
