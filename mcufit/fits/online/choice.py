"""Which solves a fit has, and how wide its sums must then be.

| Sums | Solve |
|---|---|
| Exact, up to three terms | Cramer's rule |
| Exact, more terms | The certified solve, and exact elimination where its certificate fails |
| Fading, in bare inputs | The certified solve alone, on short sums |
| Fading, with powers or products | The certified solve and then the exact one, on wide sums |
| Past the certified solve's 60 bits; fading, with time_to or stderr() | The exact solve alone |
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import count
from math import ceil
from operator import mul, truediv

from mcufit.exact.scale import ceil_log2, power_of_two
from mcufit.fits.online.basis import Basis, Target
from mcufit.fits.online.normal import Fading
from mcufit.fits.online.precision import (
    COEFFICIENT_SHARE,
    FLAT,
    LEAST_FREEDOM,
    LEAST_WEIGHT,
    SCALING_SHARE,
    Precision,
    column_rate,
    exact_precision,
    quiet_of,
    with_tolerances,
)
from mcufit.fits.online.requests import FieldRequest, ResidualRequest, RmsRequest, TimeRequest, VarianceRequest
from mcufit.fits.online.sums import Sums

MAX_CLOSED_FORM = 3
"""Up to this many terms, the exact solve is Cramer's rule, written out. Past it, loops eliminate."""
_WORTH_TRYING_BITS = 44
"""The certified solve can give a well-conditioned fit to about this many bits."""
_ALONE_BITS = 28
"""And to about this many at the worst conditioning that it takes."""
_DRIFT_MARGIN = 8
"""For the size of an ordinary solution, and for the certificate's rounding up to powers of two."""
_YOUNG_MARGIN = 1 << 14
"""Longer sums also have the bits for the first rows, whose fits are steep and whose sums are small."""


def choose_precision(sums: Sums, requests: Sequence[FieldRequest]) -> Precision:
    basis, exact = sums.basis, exact_precision(sums, requests)
    certified = with_tolerances(exact, requests)
    is_worth_trying = bool(basis.slopes) and all(
        Fraction(target.size, basis.sizes[j]) <= certified.tolerances[target.first + j] * 2**_WORTH_TRYING_BITS
        for target in basis.targets
        for j in basis.slopes
    )
    if sums.window.forgetting is None:
        return certified if is_worth_trying and len(basis.columns) > MAX_CLOSED_FORM else exact

    wide_bits = _wide_bits(exact, requests)
    released_bits = _wide_bits(exact, [each for each in requests if not isinstance(each, ResidualRequest)])
    exact, certified = (replace(each, released_bits=released_bits) for each in (exact, certified))
    if not is_worth_trying or any(isinstance(each, TimeRequest | VarianceRequest) for each in requests):
        return _widened(exact, wide_bits)
    if _needs_no_fallback(certified):
        return _shortened(certified, requests)
    short = _shortened(certified, ())
    needs = [ceil_log2(_intercept_need(certified, target)) for target in basis.targets if basis.intercept]
    return _widened(
        replace(certified, fading_words=short.fading_words), max(wide_bits, short.sums.frac_bits, *needs)
    )


def _needs_no_fallback(precision: Precision) -> bool:
    """Whether ordinary data pass the certificate. Powers of an input that moves little are too alike for that."""
    sums, basis = precision.sums, precision.sums.basis
    assert sums.window.forgetting
    columns = [basis.columns[j] for j in basis.slopes]
    are_bare = all(len(column) == 1 and column.total_degree() == 1 for column in columns)
    if not are_bare or len(basis.inputs_in(*columns)) < len(columns):
        return False
    if sums.window.forgetting ** len(basis.columns) < LEAST_WEIGHT:
        return False
    fading = Fading(sums, 2)
    bits = max(fading.tolerance_bits(precision, k) for k in range(len(basis.targets)))
    if len(columns) > 1 and not basis.clock:
        return bits <= _ALONE_BITS
    # A straight line, and any fit against a clock, may cross the signal's range in one count.
    steepest = max(fading.exponents[j] for j in basis.slopes)
    return bits + steepest <= (_WORTH_TRYING_BITS if len(columns) == 1 else _ALONE_BITS)


def _shortened(precision: Precision, requests: Sequence[FieldRequest]) -> Precision:
    """The fewest words in which a quiet input is still solved, and what follows the solve is within its bound."""
    assert precision.sums.window.forgetting
    basis = precision.sums.basis
    for words in count(2 if 2 * precision.sums.window.forgetting >= 1 else 3):
        sums = replace(precision.sums, words=words)
        sums = replace(sums, frac_bits=max(sums.frac_bits_within(32 * words - 2), 0))
        short, fading = replace(precision, sums=sums, fading_words=words), Fading(sums, words)
        bits = max(fading.tolerance_bits(short, k) for k in range(len(basis.targets)))
        needs = [power_of_two(max(map(sums.dropped, sums.kept))), *_residual_needs(short, requests)]
        needs += [_intercept_need(short, target) for target in basis.targets if basis.intercept]
        is_fine = fading.drift * (_DRIFT_MARGIN if words == 2 else _YOUNG_MARGIN) * 2**bits <= 1
        is_fine &= 1024 * fading.error <= LEAST_WEIGHT * power_of_two(fading.frac_bits)
        if is_fine and max(needs) <= 1 << sums.frac_bits:
            break
    return short


def _intercept_need(precision: Precision, target: Target) -> Fraction:
    """The intercept is a mean, taken with the stored sums."""
    basis, errors = precision.sums.basis, precision.sums.entry_errors[0]
    sizes = precision.largest(target)
    sizes[0] += precision.coefficients[target.first].step
    error = sum(map(mul, errors, sizes), Fraction(errors[len(basis.columns) + basis.targets.index(target)]))
    return 2 * error / (LEAST_WEIGHT * precision.tolerances[target.first])


def _residual_needs(precision: Precision, requests: Sequence[FieldRequest]) -> Iterator[Fraction]:
    for request in requests:
        if isinstance(request, RmsRequest):
            unit = request.factor * request.target.step
            largest_rms, allowed = 2 * request.output.high / unit, request.slack * SCALING_SHARE / unit
            error = 2 * ceil(precision.squares_error(request.target)) + largest_rms**2 * precision.sums.total_error
            # Only a standard error rests on this one, and that needs more rows than terms.
            # The width of wide sums can be part of a saved model, so only short ones gain by it.
            is_heavy = isinstance(request, ResidualRequest) and precision.sums.words
            weight = len(precision.sums.basis.columns) if is_heavy else LEAST_WEIGHT
            yield error / (weight * allowed**2)


def _floors(basis: Basis) -> list[Fraction]:
    return [quiet_of(basis) * size**2 for size in basis.sizes]


def _spreads(sums: Sums) -> list[int]:
    count = len(sums.basis.columns)
    return [sum(row[:count]) for row in sums.entry_errors[:count]]


def _widened(precision: Precision, frac_bits: int) -> Precision:
    pairs = zip(_floors(precision.sums.basis), _spreads(precision.sums), strict=True)
    margins = tuple(ceil(floor * (1 << frac_bits)) + spread for floor, spread in pairs)
    return replace(precision, sums=replace(precision.sums, frac_bits=frac_bits), margins=margins)


def _wide_bits(exact: Precision, requests: Sequence[FieldRequest]) -> int:
    return max(ceil_log2(need) for each in exact.sums.basis.targets for need in _wide_needs(exact, each, requests))


def _wide_needs(exact: Precision, target: Target, requests: Sequence[FieldRequest]) -> Iterator[Fraction]:
    """Lower bounds on 2 ** frac_bits, for the exact solve of any fit in reach to be within its bound.

    The result is part of the identity of models that release 0.2.0 saved, so it must not change for their specs.
    """
    sums, basis = exact.sums, exact.sums.basis
    count, errors, own = len(basis.columns), sums.entry_errors, basis.targets.index(target)
    largest = exact.largest(target)
    if basis.intercept:
        largest[0] += exact.error([Fraction(j == target.first) for j in range(len(exact.coefficients))])
    residuals = [sum(map(mul, row, largest), Fraction(row[count + own])) for row in errors[:count]]
    scaled = sum(map(truediv, residuals, basis.sizes), Fraction(0))
    drifts = [scaled / (quiet_of(basis) * size) for size in basis.sizes]  # of each coefficient, times 2**frac_bits
    floors, spreads = _floors(basis), _spreads(sums)

    yield from (drift / each.step for drift, each in zip(drifts, exact.coefficients[target.first :], strict=False))
    yield from map(truediv, spreads, floors)
    yield 2 * max(sums.total_error, *errors[0]) / LEAST_WEIGHT
    yield from _residual_needs(exact, requests)
    for request in requests:
        if isinstance(request, VarianceRequest) and request.target == target:
            # Its parts are each out by a small fraction of themselves, but for the residual, which may be zero.
            relative = max(map(truediv, spreads, floors)) + sums.total_error / LEAST_FREEDOM
            leverage = sum(weight**2 / floor for weight, floor in zip(request.weights, floors, strict=True))
            error = 4 * request.output.high * relative + 8 * exact.squares_error(target) * leverage / LEAST_FREEDOM
            yield from (2 * error / request.slack, 8 * relative)
        elif isinstance(request, TimeRequest) and request.target == target:
            error = drifts[-1] * request.horizon * abs(column_rate(basis)) + sum(map(mul, drifts, basis.sizes))
            yield 2 * error / (FLAT * min(request.slack * COEFFICIENT_SHARE / request.output.high, Fraction(1)))
