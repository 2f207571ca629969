"""How many bits the coefficients and the forgetting sums need, and the error that they leave.

docs/online.md gives the argument that this module computes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import ceil, isqrt
from operator import mul, truediv

from mcufit.exact.scale import ceil_log2, floor_log2, power_of_two
from mcufit.fits.online.basis import Basis
from mcufit.fits.online.forms import Polynomial, magnitude, monomials
from mcufit.fits.online.requests import (
    FieldRequest,
    LinearRequest,
    RmsRequest,
    TimeRequest,
    VarianceRequest,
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

    @property
    def step(self) -> Fraction:
        return power_of_two(self.exponent)

    @property
    def bound(self) -> int:
        """The integer's size is below this."""
        return 1 << (32 * self.words - 1)


@dataclass(frozen=True)
class Precision:
    sums: Sums
    coefficients: tuple[Coefficient, ...]
    margins: tuple[int, ...] = ()  # with forgetting, XᵀX less these on its diagonal must be positive definite

    def error(self, weights: Sequence[Fraction]) -> Fraction:
        """A bound on the error of Σ wⱼ · bⱼ, where each |wⱼ| is at most its weight."""
        gains = _gains(self.sums, weights)
        return sum((gain * each.step for gain, each in zip(gains, self.coefficients, strict=True)), Fraction(0))

    @property
    def squares_error(self) -> Fraction:
        """A bound on the error of Σ weight · residual² that comes from the sums' own, in their last bit."""
        sizes = [each.bound * each.step for each in self.coefficients] + [Fraction(1)]
        errors = self.sums.entry_errors
        return sum((errors[i][j] * a * b for i, a in enumerate(sizes) for j, b in enumerate(sizes)), Fraction(0))


def swing_of(basis: Basis) -> Fraction:
    """How far one column must be able to move the target: more than the whole signal in one count of an input."""
    return basis.signal_extent / basis.step * basis.steepest


def quiet_of(basis: Basis) -> Fraction:
    """With forgetting, the least eigenvalue that XᵀX may have once each column's largest size is scaled to 1."""
    widest = max(1, *(each.limit for each in basis.inputs), min(basis.sweep, 1 << 24))
    return Fraction(1, 16 * widest**2)


def linear_weights(basis: Basis, value: Polynomial) -> list[Fraction]:
    return [magnitude(value.derivative(f"b{j}"), basis.limits) for j in range(len(basis.columns))]


def rms_weights(sums: Sums, factor: Fraction) -> list[Fraction]:
    return [factor * sums.basis.step * size for size in _row_sizes(sums)]


def choose_precision(sums: Sums, requests: Sequence[FieldRequest]) -> Precision:
    basis = sums.basis
    needs = [(linear_weights(basis, r.value), r.slack) for r in requests if isinstance(r, LinearRequest)]
    needs += [(rms_weights(sums, r.factor), r.slack) for r in requests if isinstance(r, RmsRequest)]
    needs = needs or [(linear_weights(basis, prediction_of(basis, t)), half_count(t)) for t in basis.targets]
    swing, coefficients = swing_of(basis), []
    gains = [(_gains(sums, weights), slack * COEFFICIENT_SHARE / len(basis.columns)) for weights, slack in needs]
    for j, size in enumerate(basis.sizes):
        # A column that no output shows still carries the intercept, so it keeps a fair part of a count.
        step = min((share / gain[j] for gain, share in gains if gain[j]), default=Fraction(1, 16 * size))
        bits = max(ceil_log2(swing / size) - floor_log2(step), 1) + 1
        words = ceil(bits / 32)
        coefficients.append(Coefficient(floor_log2(step) - (32 * words - bits) // 2, words))
    exact = Precision(sums, tuple(coefficients))
    return exact if sums.window.forgetting is None else _with_forgetting(exact, requests)


def _row_sizes(sums: Sums) -> list[int]:
    """Bounds on each column's weighted RMS over the rows. With forgetting, rows grow older than a clock's span."""
    sizes = list(sums.basis.sizes)
    if sums.window.forgetting is not None:
        for j in range(len(sizes)):
            square = monomials(sums.products[j][j])
            if any(map(sums.clock_power, square)):
                total = sum(abs(c) * sums.true_size(each) for each, c in square.items())
                sizes[j] = isqrt(ceil(2 * total / LEAST_WEIGHT)) + 1
    return sizes


def _gains(sums: Sums, weights: Sequence[Fraction]) -> list[Fraction]:
    """What each coefficient's step adds to the error of a weighted sum of them."""
    # Rounding a coefficient costs one step. Forgetting is given the bits to cost no more than one again.
    twice = 1 if sums.window.forgetting is None else 2
    gains = [twice * weight for weight in weights]
    if sums.basis.intercept:
        # The intercept comes from the other, rounded, coefficients and the columns' means.
        sizes = _row_sizes(sums)
        for j in sums.basis.slopes:
            gains[j] += weights[0] * twice * sizes[j]
    return gains


def _with_forgetting(exact: Precision, requests: Sequence[FieldRequest]) -> Precision:
    """Give the sums enough fraction bits. Each need is a lower bound on 2 ** frac_bits."""
    sums, basis = exact.sums, exact.sums.basis
    count, errors, quiet = len(basis.columns), sums.entry_errors, quiet_of(basis)
    largest = [each.bound * each.step for each in exact.coefficients]
    if basis.intercept:
        largest[0] += exact.error([Fraction(1)] + [Fraction(0)] * (count - 1))
    residuals = [sum(map(mul, row, largest), Fraction(row[count])) for row in errors[:count]]
    scaled = sum((residual / size for residual, size in zip(residuals, basis.sizes, strict=True)), Fraction(0))
    drifts = [scaled / (quiet * size) for size in basis.sizes]  # of each coefficient, times 2 ** frac_bits
    floors = [quiet * size**2 for size in basis.sizes]
    spreads = [sum(row[:count]) for row in errors[:count]]

    needs: list[Fraction] = [drift / each.step for drift, each in zip(drifts, exact.coefficients, strict=True)]
    needs += [spread / floor for spread, floor in zip(spreads, floors, strict=True)]
    needs.append(2 * max(sums.error(()), *errors[0]) / LEAST_WEIGHT)
    for request in requests:
        if isinstance(request, RmsRequest):
            largest_rms = 2 * request.output.high / (request.factor * basis.step)
            allowed = request.slack * SCALING_SHARE / (request.factor * basis.step)
            error = 2 * ceil(exact.squares_error) + largest_rms**2 * sums.error(())
            needs.append(error / (LEAST_WEIGHT * allowed**2))
        elif isinstance(request, VarianceRequest):
            # Its parts are each out by a small fraction of themselves, but for the residual, which may be zero.
            relative = max(map(truediv, spreads, floors)) + sums.error(()) / LEAST_FREEDOM
            leverage = sum(weight**2 / floor for weight, floor in zip(request.weights, floors, strict=True))
            error = 4 * request.output.high * relative + 8 * exact.squares_error * leverage / LEAST_FREEDOM
            needs += [2 * error / request.slack, 8 * relative]
        elif isinstance(request, TimeRequest):
            travel = request.horizon * abs(column_rate(basis))
            error = drifts[-1] * travel
            error += sum(drift * size for drift, size in zip(drifts, basis.sizes, strict=True))
            needs.append(
                2 * error / (FLAT * min(request.slack * COEFFICIENT_SHARE / request.output.high, Fraction(1)))
            )
    frac_bits = max(map(ceil_log2, needs))
    margins = tuple(ceil(floor * (1 << frac_bits)) + spread for floor, spread in zip(floors, spreads, strict=True))
    return Precision(replace(sums, frac_bits=frac_bits), exact.coefficients, margins)


def column_rate(basis: Basis) -> Fraction:
    """For a straight line: how much its column grows for each physical unit of the input."""
    only = basis.axis
    assert only
    return monomials(basis.columns[-1])[(only.symbol,)] / only.channel.scale
