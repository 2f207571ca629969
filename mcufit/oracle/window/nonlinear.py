"""numpy's value of each non-linear output, from its definition. Of the plan it knows only the stated limits."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcufit.exact.printing import nearest_float
from mcufit.fits.window.fitted import Fitted
from mcufit.fits.window.nonlinear.plan import NonLinearField
from mcufit.fits.window.nonlinear.quantities import THD_CEILING, Arrival
from mcufit.oracle.window.reference import Floats, ReferenceForm, WindowReference
from mcufit.oracle.window.vectors import Windows
from mcufit.spec.channel import Channel

_EPSILON = float(np.finfo(float).eps)
Flags = NDArray[np.bool_]


class ExpectedColumn(NamedTuple):
    """One output over many windows. A value is NaN where the field must hold its NONE."""

    values: Floats
    tolerances: Floats
    may_be_none: Flags

    def where_finite(self, uncertainty: Floats) -> "ExpectedColumn":
        """With any answer allowed where float64 has none. The verdict says so."""
        known = np.isfinite(uncertainty) & np.isfinite(self.tolerances) & ~np.isinf(self.values)
        return ExpectedColumn(
            np.where(known, self.values, 0), np.where(known, self.tolerances, np.inf), self.may_be_none | ~known
        )


class Solved:
    """numpy's fit of some windows, each with a row of parameters."""

    def __init__(self, reference: WindowReference, counts: Windows, parameters: NDArray[np.int64]) -> None:
        self.reference, self.parameters = reference, parameters
        self.samples = reference.levels(counts)
        self.coefficients, self.uncertainty = reference.fit(counts)

    def linear(self, form: ReferenceForm) -> tuple[Floats, Floats]:
        """A linear output's values and their tolerances. Those that `named` gives are in counts."""
        added = self.parameters[:, : len(form.per_count)] * form.per_count
        values = self.coefficients @ form.vector + form.constant + added.sum(axis=1)
        size = np.abs(values) + abs(form.constant) + np.abs(added).sum(axis=1)
        return values, self.uncertainty * math.hypot(*form.vector) + 4 * np.spacing(size)

    def named(self, text: str) -> tuple[Floats, Floats]:
        return self.linear(self.reference.in_counts(text))

    def phasor(self, order: int) -> tuple[NDArray[np.complex128], Floats]:
        (cosine, first), (sine, second) = self.named(f"cos{order}"), self.named(f"sin{order}")
        return cosine - 1j * sine, first + second

    def residuals(self, kept: Flags | bool = True) -> tuple[Floats, Floats]:
        """What is left when these columns' part of the fit is taken out, and the tolerance of its RMS."""
        columns = self.reference.columns * kept
        sizes = np.abs(self.reference.columns).max(axis=0)  # 1, unless weights or a ridge have rescaled them
        rounding = 4 * _EPSILON * (np.abs(self.samples).max(axis=1) + np.abs(self.coefficients) @ sizes)
        return self.samples - self.coefficients @ columns.T, self.uncertainty * math.hypot(*sizes) + rounding


def column_of(field: NonLinearField, solved: Solved, fitted: Fitted) -> ExpectedColumn:
    values, tolerances, may_be_none = _unscaled(field, solved, fitted)
    is_ratio = field.call.function in ("phase", "thd", "r_squared", "time_to")
    factor = nearest_float(field.call.factor * (1 if is_ratio else solved.reference.count))
    return ExpectedColumn(
        values * factor,
        np.nan_to_num(tolerances) * abs(factor) + 8 * np.spacing(np.abs(np.nan_to_num(values) * factor)),
        may_be_none,
    )


def _rms(values: Floats) -> Floats:
    return np.asarray(np.sqrt(np.mean(values**2, axis=1)))


def _unscaled(field: NonLinearField, solved: Solved, fitted: Fitted) -> ExpectedColumn:
    call, floor = field.call, float(field.setting.floor / solved.reference.count)
    never = np.zeros(len(solved.samples), bool)

    def floored(values: Floats, tolerances: Floats, size: Floats, doubt: Floats) -> ExpectedColumn:
        """NONE is due under half the floor, and allowed under all of it."""
        return ExpectedColumn(np.where(size + doubt < floor / 2, np.nan, values), tolerances, size - doubt < floor)

    if call.function == "time_to":
        return _time_to(field, solved, fitted)
    if call.function in ("residual_rms", "r_squared"):
        residuals, doubt = solved.residuals()
        if call.function == "residual_rms":
            return ExpectedColumn(_rms(residuals), doubt, never)
        total = np.std(solved.samples, axis=1) if fitted.design.terms[0].power == 0 else _rms(solved.samples)
        ratio = _rms(residuals) / total
        return floored(1 - ratio**2, 4 * (1 + ratio) ** 2 * doubt / np.maximum(total, floor / 2), total, doubt)

    phasors = [solved.phasor(order) for order in call.orders or fitted.design.orders]
    sizes = np.array([np.abs(phasor) / 2**0.5 for phasor, _ in phasors]).reshape(len(phasors), len(never))
    doubt = sum((tolerance for _, tolerance in phasors), np.zeros(len(never)))
    if call.function == "phase":
        return floored(np.angle(phasors[0][0]), 2 * doubt / np.maximum(sizes[0], floor / 2), sizes[0], doubt)
    if call.function == "thd":
        ratio = np.linalg.norm(sizes[1:], axis=0) / sizes[0]
        tolerances = (1 + THD_CEILING) * doubt / np.maximum(sizes[0], floor / 2)
        margin = tolerances + float(field.output.max_error / abs(call.factor))
        values, _, faint = floored(np.where(ratio > THD_CEILING + margin, np.nan, ratio), ratio, sizes[0], doubt)
        return ExpectedColumn(values, tolerances, faint | (ratio > THD_CEILING - margin))
    if call.orders:
        return ExpectedColumn(sizes[0] * (2**0.5 if call.function == "amplitude" else 1), doubt, never)
    rest, more_doubt = solved.residuals(solved.reference.is_wave)
    return ExpectedColumn(np.sqrt(np.sum(sizes**2, axis=0) + np.var(rest, axis=1)), doubt + more_doubt, never)


def _time_to(field: NonLinearField, solved: Solved, fitted: Fitted) -> ExpectedColumn:
    call, quantity, count = field.call, field.quantity, solved.reference.count
    floor = float(field.setting.floor / count)
    assert isinstance(quantity, Arrival)
    (now, doubt), (slope, slope_doubt) = solved.named("fit(last)"), solved.named("slope(last)")
    if isinstance(call.level, str):
        channel, counts = (
            fitted.parameters[call.level],
            solved.parameters[:, list(fitted.parameters).index(call.level)],
        )
        level = nearest_float(channel.offset / count) + nearest_float(channel.scale / count) * counts
    else:
        level = np.full(len(now), nearest_float(call.level / count))
    horizon = float(quantity.high)
    gap, travel = call.direction * (level - now), call.direction * slope * horizon
    doubt = doubt + 4 * np.spacing(np.abs(level))
    tolerances = horizon * (doubt + 2 * horizon * slope_doubt) / np.maximum(travel, floor / 2)
    margin = tolerances + float(field.output.max_error / abs(call.factor))
    time = np.where(travel > 0, horizon * gap / travel, np.inf)
    values = np.where((time > horizon + margin) | (travel < floor / 2), np.nan, time)
    may_be_none = (time > horizon - margin) | (travel < floor)
    # The header's "within so much of the value": there 0 is right, and so is what a gap would give.
    near = 2 * max(1, quantity.tolerance(field.setting)) * float(quantity.needs[0].grid / count)
    passed, unsure = gap <= doubt, (gap > doubt) & (gap <= near + doubt) & (travel < floor)
    return ExpectedColumn(
        np.where(passed | unsure, 0.0, values),
        np.where(unsure, horizon, np.where(gap < -doubt, 0, tolerances)),
        np.where(passed, (gap > near / 2 - doubt) & (near < 2 * doubt), may_be_none),
    )


def shaped_windows(
    reference: WindowReference, signal: Channel, random: np.random.Generator, count: int
) -> Iterator[Floats]:
    """Counts that the model fits well, at every size: where a residual cancels and a ratio nears its floor."""
    span, (length, terms) = signal.high - signal.low, reference.columns.shape
    for least in (0.0, -12.0):
        mixes = random.normal(size=(count, terms)) * 2 ** random.uniform(least, 0, (count, terms))
        shapes = mixes @ reference.columns.T
        shapes -= shapes.min(axis=1, keepdims=True)
        sizes = np.where(random.random((count, 1)) < 0.3, span, span ** random.random((count, 1)))
        shapes *= sizes / np.maximum(shapes.max(axis=1, keepdims=True), _EPSILON)
        noise = random.normal(size=(count, length)) * random.choice([0, 0, 1, 8], (count, 1))
        yield signal.low + shapes + random.random((count, 1)) * (span - sizes) + noise
