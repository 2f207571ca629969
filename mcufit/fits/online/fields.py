"""The integer arithmetic that turns a solved model into each field of the result."""

from dataclasses import dataclass
from fractions import Fraction
from math import ceil, floor, prod

from mcufit.exact.real import rational
from mcufit.exact.scale import Scaling, power_of_two
from mcufit.exact.types import INT64
from mcufit.fits.online.forms import SumOfProducts, content, factored, form_of, monomials
from mcufit.fits.online.precision import (
    COEFFICIENT_SHARE,
    FLAT,
    SCALING_SHARE,
    Precision,
    column_rate,
    linear_weights,
    rms_weights,
)
from mcufit.fits.online.requests import FieldRequest, LinearRequest, RmsRequest, TimeRequest
from mcufit.fits.online.sums import WEIGHT
from mcufit.kernel import Output


@dataclass(frozen=True)
class OnlineField:
    """As it stands, the number of rows."""

    output: Output


@dataclass(frozen=True)
class LinearField(OnlineField):
    """`total`, scaled. It must lie from `low` to `high`."""

    total: SumOfProducts
    low: int
    high: int
    scaling: Scaling


@dataclass(frozen=True)
class RmsField(OnlineField):
    """(√(numerator / denominator) + 1) / 2, each rounded down, from the solve's `squares`."""

    numerator: SumOfProducts
    denominator: SumOfProducts

    @property
    def stored_as(self) -> str:
        return f"rms_{self.output.name}"


@dataclass(frozen=True)
class TimeField(OnlineField):
    """0 unless gap > 0; then NONE if late > 0; then numerator / denominator.

    It cannot be told if each of `doubts` is negative.
    """

    gap: SumOfProducts
    rate: SumOfProducts
    doubts: tuple[SumOfProducts, ...]
    late: SumOfProducts
    numerator: SumOfProducts
    denominator: SumOfProducts


def lower(request: FieldRequest, precision: Precision) -> OnlineField:
    match request:
        case LinearRequest():
            return _linear(request, precision)
        case RmsRequest():
            return _rms(request, precision)
        case TimeRequest():
            return _time(request, precision)
    return OnlineField(request.output)


def _linear(request: LinearRequest, precision: Precision) -> LinearField:
    basis, scale, largest = precision.sums.basis, request.output.scale, request.output.type.high
    steps = {f"b{j}": each.step for j, each in enumerate(precision.coefficients)}
    limits = basis.limits | {f"b{j}": each.bound for j, each in enumerate(precision.coefficients)}
    terms = monomials(request.value)
    offset = terms.pop((), Fraction(0)) / scale
    factor, total = factored((c * steps.get(each[0], 1) / scale, each) for each, c in terms.items())
    possible = sum(abs(c) * prod(limits[name] for name in each) for c, each in total)
    low = max(ceil((-largest - offset) / factor), -possible)
    high = min(floor((largest - offset) / factor), possible)
    size = max(-low, high, 1)

    def scaled(shift: int) -> Scaling:
        return Scaling(max(round(factor * (1 << shift)), 1), shift, round(offset * (1 << shift)))

    def error(shift: int) -> Fraction:
        return scaled(shift).error(size, factor, offset) * scale

    def is_native(shift: int) -> bool:
        return scaled(shift).multiplier * size + abs(scaled(shift).addend) <= INT64.high

    shift = 0
    while error(shift) > request.slack * SCALING_SHARE:
        shift += 1
    # Further bits are free for as long as the product keeps its type.
    while error(shift) > scale / 4 and is_native(shift + 1) == is_native(shift):
        shift += 1
    while error(shift) > request.slack * SCALING_SHARE:
        shift += 1
    scaling = scaled(shift)
    low = max(low, -((scaling.addend + (largest << shift)) // scaling.multiplier))
    high = min(high, (((largest + 1) << shift) - 1 - scaling.addend) // scaling.multiplier)
    output = request.settled(precision.error(linear_weights(basis, request.value)) + error(shift))
    return LinearField(output, total, low, high, scaling)


def finest_exponent(precision: Precision) -> int:
    """The power of two in which the target and every bⱼ are whole."""
    return min(0, *(each.exponent for each in precision.coefficients))


def squares_stages(precision: Precision) -> tuple[tuple[str, SumOfProducts], ...]:
    """Σ weight · residual² for the rounded coefficients, as vᵀ[X y]ᵀ[X y]v with v = (b, −1), a row at a time."""
    finest, entries = finest_exponent(precision), precision.sums.entries
    vector: SumOfProducts = (
        *((1 << (each.exponent - finest), (f"b{j}",)) for j, each in enumerate(precision.coefficients)),
        (-(1 << -finest), ()),
    )
    stages: list[tuple[str, SumOfProducts]] = []
    total = []
    for i, (outer, name) in enumerate(vector):
        factor, row = factored(
            ((1 if j == i else 2) * inner * c, (*each, *other))
            for j, (inner, other) in enumerate(vector)
            for c, each in entries[i][j]
            if j >= i
        )
        stages.append((f"part{i}", row))
        total.append((int(outer * factor), (f"part{i}", *name)))
    # The sums' own error is added, so that the total cannot be negative.
    if bias := ceil(precision.squares_error):
        total.append((bias << (-2 * finest), ()))
    return (*stages, ("squares", tuple(total)))


def _rms(request: RmsRequest, precision: Precision) -> RmsField:
    sums = precision.sums
    unit = request.factor * sums.basis.step * power_of_two(finest_exponent(precision))
    ratio = (2 * unit / request.output.scale) ** 2
    error = precision.error(rms_weights(sums, request.factor))
    if sums.window.forgetting is not None:
        error += request.slack * SCALING_SHARE
    numerator, denominator = ((ratio.numerator, ("squares",)),), ((ratio.denominator, (WEIGHT,)),)
    return RmsField(request.settled(error), numerator, denominator)


def _time(request: TimeRequest, precision: Precision) -> TimeField:
    """The model holds the line exactly: target = (line_base + line_rise · column) / line_run."""
    basis, exact = precision.sums.basis, precision.sums.window.forgetting is None
    level = (request.level - rational(basis.base)) / rational(basis.step)
    parts = content(level).denominator
    sign, growth = request.direction, column_rate(basis)
    gap = [(sign * c, ("line_run", *each)) for c, each in form_of(level * parts)]
    gap += [(-sign * parts * c, ("line_rise", *each)) for c, each in form_of(basis.columns[-1])]
    gap += [(-sign * parts, ("line_base",))] * basis.intercept
    rate = ((sign if growth > 0 else -sign, ("line_rise",)),)
    time = 1 / (abs(growth) * parts)  # of one gap for each rate
    late = factored([(time, ("gap",)), (-request.horizon, ("rate",))])[1]
    steps = time * request.factor / request.output.scale
    numerator = ((2 * steps.numerator, ("gap",)), (steps.denominator, ("rate",)))
    flat = [(abs(growth) * request.horizon, ("rate",)), (-FLAT, ("line_run",))]
    near = [[(Fraction(side), ("gap",)), (-2 * FLAT * parts, ("line_run",))] for side in (1, -1)]
    doubts = () if exact else tuple(factored(each)[1] for each in (flat, *near))
    output = request.settled(Fraction(0) if exact else request.slack * COEFFICIENT_SHARE)
    return TimeField(output, tuple(gap), rate, doubts, late, numerator, ((2 * steps.denominator, ("rate",)),))
