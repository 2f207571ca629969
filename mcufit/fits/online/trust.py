"""`min_spread` and `max_stderr`: the tests by which a solve answers UNCERTAIN.

Both rest on a leverage, cᵀ(XᵀX)⁻¹c for a constant border c, which the solver knows to within 14 %. The limits are
on roots, and may be out by 10 %. That leaves 5 % of the leverage for the rounding here, and for that of the sums.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from mcufit.errors import McufitError, located
from mcufit.exact.expression import Node
from mcufit.exact.printing import figure
from mcufit.exact.scale import floor_log2, power_of_two
from mcufit.fits.online.basis import Basis, Target, Variable, symbol
from mcufit.fits.online.fields import finest_exponent
from mcufit.fits.online.forms import Monomial, SumOfProducts, factored, monomials, whole_vector
from mcufit.fits.online.normal import MAX_LEVERAGE, LeverageRequest, leverage_scale, leverage_step
from mcufit.fits.online.precision import LEAST_FREEDOM, Precision
from mcufit.fits.online.requests import OutputReader, ResidualRequest, residual_request, standard_error_weights
from mcufit.fits.online.sums import WEIGHT, Sums
from mcufit.outputs.grammar import unlimited
from mcufit.spec.document import Spec
from mcufit.spec.model import OutputRequest
from mcufit.spec.online import Online

_RATIO_BITS = 10


@dataclass(frozen=True)
class Limit:
    name: str  # of the input or the output
    unit: str
    bound: Fraction
    border: tuple[int, ...]  # over the first so many columns
    factor: Fraction  # what one of the border is, in the unit


@dataclass(frozen=True)
class SpreadLimit(Limit):
    """The spread's square is factor² / (leverage · the rows' weight)."""

    def __str__(self) -> str:
        return f"the spread of {self.name} is under {figure(self.bound, self.unit)}"


@dataclass(frozen=True)
class StderrLimit(Limit):
    """The standard error's square is factor² · leverage · Σr² / (the rows less the terms)."""

    target: Target
    node: Node

    def __str__(self) -> str:
        return f"the standard error of {self.name} is over {figure(self.bound, self.unit)}"


class Doubt(NamedTuple):
    """The fit is UNCERTAIN if this sum is positive."""

    meaning: str
    excess: SumOfProducts


def limits_of(spec: Spec, basis: Basis, reader: OutputReader) -> tuple[Limit, ...]:
    limits: list[Limit] = []
    for each, channel in zip(basis.inputs, spec.inputs.values(), strict=True):
        if channel.min_spread:
            with located(f"inputs.{each.field}.min_spread"):
                limits.append(_spread_limit(spec, basis, each, channel.min_spread))
    for name, request in reader.asked.items():
        if request.max_stderr:
            with located(f"outputs.{name}.max_stderr"):
                limits.append(stderr_limit(spec, basis, reader, name, request))
    return tuple(limits)


def _spread_limit(spec: Spec, basis: Basis, variable: Variable, bound: Fraction) -> SpreadLimit:
    if spec.model.ridge:
        raise McufitError("a ridge hides how little an input has moved", "Remove one of the two.")
    leading = [list(monomials(column)) for column in basis.columns[: 1 + len(basis.regressors)]]
    needed = [
        list(monomials(basis.ring.constant(1))),
        *(list(monomials(symbol(basis.ring, each.symbol))) for each in basis.regressors),
    ]
    if variable not in basis.regressors or sorted(leading) != sorted(needed):
        cause = "it needs the inputs themselves and a constant among the terms"
        raise McufitError(cause, "Add those terms, or give an output a max_stderr instead.")
    if bound > variable.width / 2:
        cause = f"no readings within its range can have a spread of more than {figure(variable.width / 2)}"
        raise McufitError(cause, "Ask for less, in the input's unit and not in counts.")
    border = tuple(int(column == [(variable.symbol,)]) for column in leading)
    return SpreadLimit(variable.field, variable.channel.unit, bound, border, abs(variable.channel.scale))


def stderr_limit(spec: Spec, basis: Basis, reader: OutputReader, name: str, request: OutputRequest) -> StderrLimit:
    """Its bound is 0 if the output has none."""
    assert spec.online
    if spec.model.ridge:
        raise McufitError("a ridge biases the fit, so a standard error would mislead", "Remove one of the two.")
    if spec.online.memory <= (count := len(basis.columns)):
        cause = f"a fit of {count} terms to no more rows than that has no standard error"
        raise McufitError(cause, "Use more rows, or min_spread.")
    if not (combination := reader.vocabulary.combination(node := unlimited(request.value.root))).is_linear:
        cause = f"'{request.value.text}' is not linear in the coefficients"
        raise McufitError(cause, "Give max_stderr to an output that is, such as a coefficient.")
    part = reader.linear_part(combination, request.value.text)
    target, weights = standard_error_weights(basis, part.value)
    factor, border = whole_vector(weights)
    unit = part.unit if request.unit is None else request.unit
    return StderrLimit(name, unit, request.max_stderr or Fraction(0), border, factor, target, node)


def residual_requests(limits: Sequence[Limit]) -> list[ResidualRequest]:
    targets = {each.target.name: each.target for each in limits if isinstance(each, StderrLimit)}
    return list(map(residual_request, targets.values()))


def _request(group: Sequence[Limit], window: Online) -> LeverageRequest:
    def least(limit: Limit) -> Fraction:
        if not isinstance(limit, StderrLimit):
            return (limit.factor / limit.bound) ** 2
        # No fit leaves more than all coefficients at zero do.
        freedom = LEAST_FREEDOM if window.forgetting else 1
        return freedom * (limit.bound / (limit.factor * 2 * limit.target.size)) ** 2

    return LeverageRequest(group[0].border, min(map(least, group)))


def _sharing(limits: Sequence[Limit], sums: Sums) -> list[list[Limit]]:
    """Limits on one border share a leverage, unless it would then saturate short of a spread's limit."""
    groups: dict[tuple[tuple[int, ...], bool], list[Limit]] = {}
    for each in limits:
        step = leverage_step(sums, _request([one for one in limits if one.border == each.border], sums.window))
        is_apart = isinstance(each, SpreadLimit) and 2 * _request([each], sums.window).least > step * MAX_LEVERAGE
        groups.setdefault((each.border, is_apart), []).append(each)
    return list(groups.values())


def leverages_of(limits: Sequence[Limit], sums: Sums) -> tuple[LeverageRequest, ...]:
    return tuple(_request(group, sums.window) for group in _sharing(limits, sums))


def doubts_of(limits: Sequence[Limit], precision: Precision, *, in_steps: bool) -> tuple[Doubt, ...]:
    """In the sums, each signal's `squares`, and the solver's leverages.

    Cramer's rule gives a leverage as a ratio. The other solves give it `in_steps`, and saturate.
    """
    sums, one, doubts = precision.sums, 1 << precision.sums.frac_bits, []
    freedom = (1, (WEIGHT,)), (-len(sums.basis.columns) * one, ())
    if any(isinstance(each, StderrLimit) for each in limits):
        few = ((-1, (WEIGHT,)), (len(sums.basis.columns) * one + ceil(LEAST_FREEDOM * one), ()))
        doubts.append(Doubt("there are too few rows for a standard error", few))
    for number, group in enumerate(_sharing(limits, sums)):
        name = f"leverage{number}"
        above, step, below = f"{name}_above", Fraction(1), tuple[str, ...]([f"{name}_below"])
        if in_steps:
            numerator, ((denominator, below),) = leverage_scale(sums, _request(group, sums.window))
            above, step = name, Fraction(numerator, denominator)
        if in_steps and all(isinstance(each, StderrLimit) for each in group):  # a spread's limit is lower
            vast = (1, (name,)), (1 - MAX_LEVERAGE, ())
            doubts.append(Doubt(f"the standard error of {group[0].name} is too large to find", vast))
        for each in group:
            terms: list[tuple[Fraction, Monomial]]
            if isinstance(each, StderrLimit):
                ratio = _short((each.factor * power_of_two(finest_exponent(precision)) / each.bound) ** 2)
                terms = [(ratio * step, (f"squares{each.target.suffix}", above))]
                terms += [(Fraction(-c), (*below, *names)) for c, names in freedom]
            else:
                ratio = _short((each.bound / each.factor) ** 2) * sums.total_factor * step
                terms = [(ratio, (above, sums.total)), (Fraction(-one), below)]
                if in_steps:  # the rows' weight cancels
                    terms = [(Fraction(1), (name,)), (Fraction(-(one // ratio)), ())]
            doubts.append(Doubt(str(each), factored(terms)[1]))
    return tuple(doubts)


def _short(ratio: Fraction) -> Fraction:
    step = power_of_two(floor_log2(ratio) - _RATIO_BITS)
    return round(ratio / step) * step
