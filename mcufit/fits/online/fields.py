"""The integer arithmetic that turns a solved model into each field of the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import ceil, floor, prod
from typing import NamedTuple

from mcufit.exact.interval import Interval
from mcufit.exact.real import rational
from mcufit.exact.scale import Scaling, floor_log2, power_of_two
from mcufit.exact.types import INT64, words_for
from mcufit.fits.online.basis import Basis, Target
from mcufit.fits.online.choice import choose_precision
from mcufit.fits.online.forms import Monomial, SumOfProducts, content, factored, form_of, monomials, whole_vector
from mcufit.fits.online.precision import (
    COEFFICIENT_SHARE,
    FLAT,
    LEAST_FREEDOM,
    ROUNDING_SHARE,
    SCALING_SHARE,
    Precision,
    column_rate,
    linear_weights,
    rms_weights,
)
from mcufit.fits.online.requests import (
    DeterminationRequest,
    FieldRequest,
    LinearRequest,
    ResidualRequest,
    RmsRequest,
    TimeRequest,
    TotalRequest,
    VarianceRequest,
)
from mcufit.fits.online.sums import WEIGHT, Sums
from mcufit.kernel import Output
from mcufit.spec.document import Spec

_SHORT_MULTIPLIER_BITS = 31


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
    target: Target
    ratio: Fraction  # of their multipliers, before any rounding

    @property
    def stored_as(self) -> str:
        return f"rms_{self.output.name}"


@dataclass(frozen=True)
class TimeField(OnlineField):
    """0 unless gap > 0; then NONE if late > 0; then numerator / denominator.

    It cannot be told if each of `doubts` is negative.
    """

    target: Target
    gap: SumOfProducts
    rate: SumOfProducts
    doubts: tuple[SumOfProducts, ...]
    late: SumOfProducts
    numerator: SumOfProducts
    denominator: SumOfProducts


@dataclass(frozen=True)
class TotalField(OnlineField):
    """A linear quantity of an expression: offset + the output's scale · total. It must lie within `limits`."""

    total: SumOfProducts
    offset: Fraction
    limits: Interval


@dataclass(frozen=True)
class Statistic(OnlineField):
    """A quantity that `solve` leaves in the model: from 0 to `most`, or −1 for NONE."""

    target: Target
    most: int

    @property
    def meaning(self) -> tuple[object, ...]:
        """What its integer stands for, and nothing of how it is computed. Saved models depend on this."""
        return self.target.name, self.output.expression, self.output.scale, self.most


@dataclass(frozen=True)
class DeterminationField(Statistic):
    """NONE if enough < 0. Then most − most · left / total, rounded down, or 0 if left > total."""

    left: SumOfProducts
    total: SumOfProducts
    enough: SumOfProducts


@dataclass(frozen=True)
class VarianceField(Statistic):
    """factor · Σr² · borderᵀ(XᵀX)⁻¹border / freedom, rounded down. NONE past `most`, or if freedom < least."""

    border: tuple[int, ...]
    factor: Fraction
    freedom: SumOfProducts
    least: int


def lower(request: FieldRequest, precision: Precision) -> OnlineField:
    match request:
        case TotalRequest():
            return _total(request, precision)
        case DeterminationRequest():
            return _determination(request, precision)
        case VarianceRequest():
            return _variance(request, precision)
        case LinearRequest():
            return _linear(request, precision)
        case RmsRequest():
            return _rms(request, precision)
        case TimeRequest():
            return _time(request, precision)
    return OnlineField(request.output)


class _Whole(NamedTuple):
    """A linear value as offset + factor · total, to within `error`. The total's size is at most `possible`."""

    offset: Fraction
    factor: Fraction
    total: SumOfProducts
    possible: int
    error: Fraction


def _in_integers(request: LinearRequest, precision: Precision) -> _Whole:
    """Scales with many digits make the exact multipliers long. Those are rounded, where that saves a word."""
    steps = {f"b{j}": each.step for j, each in enumerate(precision.coefficients)}
    limits = precision.sums.basis.limits | {f"b{j}": each.bound for j, each in enumerate(precision.coefficients)}
    given = monomials(request.value)
    offset = given.pop((), Fraction(0))
    terms = {each: c * steps.get(each[0], 1) for each, c in given.items()}
    sizes = {each: prod(limits[name] for name in each) for each in terms}

    def whole(multipliers: Mapping[Monomial, Fraction]) -> _Whole:
        factor, total = factored((c, each) for each, c in multipliers.items())
        error = sum((abs(multipliers[each] - c) * sizes[each] for each, c in terms.items()), Fraction(0))
        return _Whole(offset, factor, total, sum(abs(c) * sizes[each] for c, each in total), error)

    exact, unit = whole(terms), abs(terms[max(terms, key=sizes.__getitem__)])
    if not any(_odd_part(c).bit_length() > _SHORT_MULTIPLIER_BITS for c, _ in exact.total):
        return exact
    if not any(each[1:] for each in terms):  # each is multiplied anyway, so the field can then take a bare shift
        unit = request.output.scale * power_of_two(floor_log2(unit / request.output.scale))
    while True:
        rounded = whole({each: round(c / unit) * unit for each, c in terms.items()})
        if rounded.error <= request.slack * ROUNDING_SHARE:
            return rounded if words_for(rounded.possible) < words_for(exact.possible) else exact
        unit /= 2


def _odd_part(number: int) -> int:
    return number // (number & -number)


def _total(request: TotalRequest, precision: Precision) -> TotalField:
    offset, factor, total, possible, rounding = _in_integers(request, precision)
    error = precision.error(linear_weights(precision.sums.basis, request.value)) + rounding
    low, high = ceil((request.output.low - offset) / factor), floor((request.output.high - offset) / factor)
    limits = (-possible, possible) if request.saturates else (max(low, -possible), min(high, possible))
    return TotalField(replace(request.output, scale=factor, max_error=error), total, offset, limits)


def _linear(request: LinearRequest, precision: Precision) -> LinearField:
    basis, scale, largest = precision.sums.basis, request.output.scale, request.output.type.high
    offset, factor, total, possible, rounding = _in_integers(request, precision)
    offset, factor = offset / scale, factor / scale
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
    output = request.settled(precision.error(linear_weights(basis, request.value)) + rounding + error(shift))
    return LinearField(output, total, low, high, scaling)


def planned_fields(
    basis: Basis, spec: Spec, requests: Sequence[FieldRequest]
) -> tuple[Precision, tuple[OnlineField, ...]]:
    assert spec.online
    with_squares = any(isinstance(request, RmsRequest | VarianceRequest) for request in requests)
    precision = choose_precision(Sums(basis, spec.online, spec.model.ridge, with_squares), requests)
    return precision, tuple(
        lower(request, precision) for request in requests if not isinstance(request, ResidualRequest)
    )


def finest_exponent(precision: Precision) -> int:
    """The power of two in which the target and every bⱼ are whole."""
    return min(0, *(each.exponent for each in precision.coefficients))


def squares_stages(precision: Precision, target: Target) -> tuple[tuple[str, SumOfProducts], ...]:
    """Σ weight · residual² for the rounded coefficients, as vᵀ[X y]ᵀ[X y]v with v = (b, −1), a row at a time."""
    finest, entries = finest_exponent(precision), precision.sums.entries_of(target)
    own = list(enumerate(precision.coefficients))[target.first :][: len(precision.sums.basis.columns)]
    vector: SumOfProducts = (
        *((1 << (each.exponent - finest), (f"b{j}",)) for j, each in own),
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
        stages.append((f"part{i}{target.suffix}", row))
        total.append((int(outer * factor), (f"part{i}{target.suffix}", *name)))
    # The sums' own error is added, so that the total cannot be negative.
    if bias := ceil(precision.squares_error(target)):
        total.append((bias << (-2 * finest), ()))
    return (*stages, (f"squares{target.suffix}", tuple(total)))


def _rms(request: RmsRequest, precision: Precision) -> RmsField:
    sums = precision.sums
    unit = request.factor * request.target.step * power_of_two(finest_exponent(precision))
    ratio = (2 * unit / request.output.scale) ** 2
    error = precision.error(rms_weights(sums, request.target, request.factor))
    if sums.window.forgetting is not None:
        error += request.slack * SCALING_SHARE
    used = ratio
    if _odd_part(ratio.numerator * ratio.denominator).bit_length() > 4 * _SHORT_MULTIPLIER_BITS:
        # It moves the root by a smaller part of itself, and the root is at most twice the output's range.
        step = power_of_two(floor_log2(ratio * request.slack * ROUNDING_SHARE / (2 * request.output.high)))
        used = ratio // step * step
        error += 2 * request.output.high * (1 - used / ratio)
    numerator, denominator = (
        ((used.numerator, (f"squares{request.target.suffix}",)),),
        ((used.denominator * sums.total_factor, (sums.total,)),),
    )
    return RmsField(request.settled(error), numerator, denominator, request.target, ratio)


def _determination(request: DeterminationRequest, precision: Precision) -> DeterminationField:
    """Both sums of squares are times the weight, and in the finest coefficient's steps."""
    sums, fine = precision.sums, 1 << (-2 * finest_exponent(precision))
    target, entries = request.target, sums.entries_of(request.target)
    total = [(c * sums.total_factor, (*each, sums.total)) for c, each in entries[-1][-1]]
    if sums.basis.intercept:
        total += [(-a * b, (*one, *other)) for a, one in entries[0][-1] for b, other in entries[0][-1]]
    enough = factored(
        [*total, (-((request.threshold * sums.total_factor / target.step) ** 2), (sums.total, sums.total))]
    )[1]
    # The residual is least at the exact fit, so the coefficients' error counts only squared, unless a ridge pulls.
    ratio, step = request.slack / request.threshold, request.output.scale
    error = (4 * ratio if sums.ridge else ratio**2) + step
    output = replace(request.output, low=Fraction(0), high=Fraction(1), max_error=error)
    scaled = tuple((c * fine, each) for c, each in total)
    return DeterminationField(
        output,
        target,
        int(1 / step),
        ((sums.total_factor, (f"squares{target.suffix}", sums.total)),),
        scaled,
        enough,
    )


def _variance(request: VarianceRequest, precision: Precision) -> VarianceField:
    sums, output, one = precision.sums, request.output, 1 << precision.sums.frac_bits
    unit, border = whole_vector(request.weights)
    freedom = (1, (WEIGHT,)), (-len(border) * one, ())
    error = output.scale + request.slack * (sums.window.forgetting is not None)
    most, factor = int(output.high / output.scale), unit**2 * one / output.scale
    return VarianceField(
        replace(output, max_error=error), request.target, most, border, factor, freedom, ceil(LEAST_FREEDOM * one)
    )


def _time(request: TimeRequest, precision: Precision) -> TimeField:
    """The model holds the line exactly: target = (line_base + line_rise · column) / line_run."""
    basis, exact = precision.sums.basis, precision.sums.window.forgetting is None
    level = (request.level - rational(request.target.base)) / rational(request.target.step)
    run, rise, base = (f"line_{name}{request.target.suffix}" for name in ("run", "rise", "base"))
    parts = content(level).denominator
    sign, growth = request.direction, column_rate(basis)
    gap = [(sign * c, (run, *each)) for c, each in form_of(level * parts)]
    gap += [(-sign * parts * c, (rise, *each)) for c, each in form_of(basis.columns[-1])]
    gap += [(-sign * parts, (base,))] * basis.intercept
    rate = ((sign if growth > 0 else -sign, (rise,)),)
    time = 1 / (abs(growth) * parts)  # of one gap for each rate
    late = factored([(time, ("gap",)), (-request.horizon, ("rate",))])[1]
    steps = time * request.factor / request.output.scale
    numerator = ((2 * steps.numerator, ("gap",)), (steps.denominator, ("rate",)))
    flat = [(abs(growth) * request.horizon, ("rate",)), (-FLAT, (run,))]
    near = [[(Fraction(side), ("gap",)), (-2 * FLAT * parts, (run,))] for side in (1, -1)]
    doubts = () if exact else tuple(factored(each)[1] for each in (flat, *near))
    output = request.settled(Fraction(0) if exact else request.slack * COEFFICIENT_SHARE)
    return TimeField(
        output, request.target, tuple(gap), rate, doubts, late, numerator, ((2 * steps.denominator, ("rate",)),)
    )
