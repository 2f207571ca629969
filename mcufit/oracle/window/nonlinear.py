"""numpy's value of each non-linear output, from its definition. Of the plan it knows only the stated limits."""

import math
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcufit.exact.expression import Node, parse
from mcufit.exact.printing import nearest_float
from mcufit.exact.real import midpoint
from mcufit.fits.window.nonlinear.quantities import THD_CEILING
from mcufit.oracle.window.reference import Floats, ReferenceForm, WindowReference
from mcufit.oracle.window.stack import ReferenceStack, applied
from mcufit.oracle.window.vectors import Windows
from mcufit.outputs.combination import Atom
from mcufit.spec.channel import Channel

_EPSILON = float(np.finfo(float).eps)
Flags = NDArray[np.bool_]


class Definition(NamedTuple):
    """A linear quantity of one signal or a multiple of one function, and the limits that its header states."""

    node: Node
    floor: Fraction = Fraction(0)  # in the signal's unit
    max_error: Fraction = Fraction(0)
    near: Fraction = Fraction(0)  # how close to its value time_to() may give 0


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

    def __init__(self, stack: ReferenceStack, counts: Windows, parameters: NDArray[np.int64]) -> None:
        self.stack, self.reference, self.parameters, self.kept = stack, stack.first, parameters, stack.kept
        self.levels = self.reference.levels(counts)
        if self.kept is not True:
            self.levels = np.where(self.kept, self.levels, 0)
        self.sample_counts = np.broadcast_to(self.kept, counts.shape).sum(axis=1)
        self.coefficients, self.uncertainty = stack.fit(self.levels)
        self._phasors: dict[int, tuple[NDArray[np.complex128], Floats]] = {}

    def linear(self, form: ReferenceForm) -> tuple[Floats, Floats]:
        """A linear output's values and their tolerances. Those that `named` gives are in counts."""
        added = self.parameters * form.per_count
        values = np.vecdot(self.coefficients, form.vector) + form.constant + added.sum(axis=1)
        size = np.abs(values) + np.abs(form.constant) + np.abs(added).sum(axis=1)
        return values, self.uncertainty * np.hypot.reduce(form.vector, axis=1, initial=0) + 4 * np.spacing(size)

    def named(self, text: str) -> tuple[Floats, Floats]:
        return self.linear(self.stack.form(parse(text), self.reference.count))

    def rms(self, values: Floats) -> Floats:
        """Of rows that are zero at the samples left out."""
        return np.asarray(np.sqrt(np.vecdot(values, values) / self.sample_counts))

    def centred(self, values: Floats) -> Floats:
        """Such rows, less the mean of the samples kept."""
        return np.asarray((values - (values.sum(axis=1) / self.sample_counts)[:, None]) * self.kept)

    def phasor(self, order: int) -> tuple[NDArray[np.complex128], Floats]:
        if order not in self._phasors:
            (cosine, first), (sine, second) = self.named(f"cos{order}"), self.named(f"sin{order}")
            self._phasors[order] = cosine - 1j * sine, first + second
        return self._phasors[order]

    @cached_property
    def ripple(self) -> tuple[Floats, Floats]:
        """What is left when the waves and then the mean are taken out, and the tolerance of its RMS."""
        rest, doubt = self.residuals(self.reference.is_wave)
        return self.centred(rest), doubt

    def residuals(self, taken: Flags | bool = True) -> tuple[Floats, Floats]:
        """What is left when these columns' part of the fit is taken out, and the tolerance of its RMS."""
        sizes = self.stack.each(lambda each: each.peaks)
        rounding = 4 * _EPSILON * (np.abs(self.levels).max(axis=1) + np.vecdot(np.abs(self.coefficients), sizes))
        rest = (self.levels - applied(self.stack.columns.mT, self.coefficients * taken)) * self.kept
        return rest, self.uncertainty * np.hypot.reduce(sizes, axis=1) + rounding


def column_of(
    definition: Definition, multiple: Fraction, atom: Atom, fits: list[Solved], parameters: Mapping[str, Channel]
) -> ExpectedColumn:
    """`fits` are those of the function's signals."""
    solved = fits[0]
    floor, margin = float(definition.floor / solved.reference.count), float(definition.max_error / abs(multiple))
    if atom.name == "time_to":
        near = float(definition.near / solved.reference.count)
        values, tolerances, may_be_none = _time_to(atom, solved, parameters, floor, margin, near)
    elif len(fits) == 2:
        values, tolerances, may_be_none = _power(*fits) if atom.name == "power" else _reactive_power(*fits)
    else:
        values, tolerances, may_be_none = _unscaled(atom, solved, floor, margin)
    is_ratio = atom.name in ("phase", "thd", "r_squared", "time_to", "frequency")
    factor = nearest_float(multiple * (1 if is_ratio else math.prod(each.reference.count for each in fits)))
    return ExpectedColumn(
        values * factor,
        np.nan_to_num(tolerances, posinf=np.inf) * abs(factor)
        + 8 * np.spacing(np.abs(np.nan_to_num(values) * factor)),
        may_be_none,
    )


def _unscaled(atom: Atom, solved: Solved, floor: float, error: float) -> ExpectedColumn:
    design, function = solved.reference.design, atom.name
    orders = [int(midpoint(each.constant)) for each in atom.arguments] or [1] * (function == "frequency")
    never = np.zeros(len(solved.levels), bool)

    def floored(values: Floats, tolerances: Floats, size: Floats, doubt: Floats) -> ExpectedColumn:
        """NONE is due under half the floor, and allowed under all of it."""
        return ExpectedColumn(np.where(size + doubt < floor / 2, np.nan, values), tolerances, size - doubt < floor)

    if function in ("residual_rms", "r_squared"):
        residuals, doubt = solved.residuals()
        if function == "residual_rms":
            return ExpectedColumn(solved.rms(residuals), doubt, never)
        total = solved.rms(solved.centred(solved.levels) if design.terms[0].power == 0 else solved.levels)
        ratio = solved.rms(residuals) / total
        return floored(1 - ratio**2, 4 * (1 + ratio) ** 2 * doubt / np.maximum(total, floor / 2), total, doubt)

    phasors = [solved.phasor(order) for order in orders or design.orders]
    sizes = np.array([np.abs(phasor) / 2**0.5 for phasor, _ in phasors]).reshape(len(phasors), len(never))
    doubt = sum((tolerance for _, tolerance in phasors), np.zeros(len(never)))
    if function == "phase":
        return floored(np.angle(phasors[0][0]), 2 * doubt / np.maximum(sizes[0], floor / 2), sizes[0], doubt)
    if function == "frequency":
        return floored(*_frequency(solved), sizes[0], doubt)
    if function == "thd":
        ratio = np.linalg.norm(sizes[1:], axis=0) / sizes[0]
        tolerances = (1 + THD_CEILING) * doubt / np.maximum(sizes[0], floor / 2)
        margin = tolerances + error
        values, _, faint = floored(np.where(ratio > THD_CEILING + margin, np.nan, ratio), ratio, sizes[0], doubt)
        return ExpectedColumn(values, tolerances, faint | (ratio > THD_CEILING - margin))
    if orders:
        return ExpectedColumn(sizes[0] * (2**0.5 if function == "amplitude" else 1), doubt, never)
    rest, more_doubt = solved.ripple
    return ExpectedColumn(np.sqrt(np.sum(sizes**2, axis=0) + solved.rms(rest) ** 2), doubt + more_doubt, never)


def _power(v: Solved, i: Solved) -> ExpectedColumn:
    parts, doubts = [], []
    for each in (v, i):
        phasors = [each.phasor(order) for order in each.reference.design.orders]
        rest, doubt = each.ripple
        waves = (part / 2**0.5 for phasor, _ in phasors for part in (phasor.real, phasor.imag))
        parts.append(np.column_stack([rest / each.sample_counts[:, None] ** 0.5, *waves]))
        doubts.append(sum((tolerance for _, tolerance in phasors), doubt))
    sizes = [np.linalg.norm(each, axis=1) + doubt for each, doubt in zip(parts, doubts, strict=True)]
    tolerances = sizes[0] * doubts[1] + sizes[1] * doubts[0]
    return ExpectedColumn(np.vecdot(*parts), tolerances, np.zeros(len(tolerances), bool))


def _reactive_power(v: Solved, i: Solved) -> ExpectedColumn:
    (volts, first), (amps, second) = v.phasor(1), i.phasor(1)
    tolerances = (np.abs(volts) + first) * second + np.abs(amps) * first
    return ExpectedColumn((volts * amps.conj()).imag / 2, tolerances, np.zeros(len(tolerances), bool))


def _fundamental(reference: WindowReference) -> Fraction:
    return next(term.frequency for term in reference.design.terms if term.name == "cos1" and term.frequency)


def _frequency(solved: Solved) -> tuple[Floats, Floats]:
    """One Gauss-Newton step. Time is measured from the middle, which moves the derivative only by a term."""
    stack, (phasor, doubt), window = solved.stack, solved.phasor(1), solved.reference.design.window
    nominal = stack.each(lambda each: float(_fundamental(each)))
    elapsed = np.array([float(time - window.landmarks["middle"]) for time in window.instants])
    turning = stack.each(lambda each: 2j * np.pi * elapsed * np.exp(2j * np.pi * each.turns(_fundamental(each))))
    gradient, gradient_doubt = stack.unexplained((phasor[:, None] * turning).real)
    parts = [stack.unexplained(part)[0] for part in (turning.real, turning.imag)]
    gradient_doubt += doubt * np.linalg.norm(np.hstack(parts), axis=1)
    residual, residual_doubt = stack.unexplained(solved.levels)
    size = np.linalg.norm(gradient, axis=1)
    step = (gradient * residual).sum(axis=1) / size**2
    tolerances = (residual_doubt + 4 * np.linalg.norm(residual, axis=1) * gradient_doubt / size) / size
    is_known = 4 * gradient_doubt < size
    return nominal + np.where(is_known, step, 0), np.where(is_known, tolerances, np.inf)


def _time_to(
    atom: Atom, solved: Solved, parameters: Mapping[str, Channel], floor: float, error: float, near: float
) -> ExpectedColumn:
    value, count = atom.arguments[0], solved.reference.count
    direction, horizon = (float(midpoint(each.constant)) for each in atom.arguments[1:])
    (now, doubt), (slope, slope_doubt) = solved.named("fit(last)"), solved.named("slope(last)")
    level = np.full(len(now), nearest_float(midpoint(value.constant) / count))
    for name in (each.name for each in value.weights):
        channel, counts = parameters[name], solved.parameters[:, list(parameters).index(name)]
        level = nearest_float(channel.offset / count) + nearest_float(channel.scale / count) * counts
    gap, travel = direction * (level - now), direction * slope * horizon
    doubt = doubt + 4 * np.spacing(np.abs(level))
    tolerances = horizon * (doubt + 2 * horizon * slope_doubt) / np.maximum(travel, floor / 2)
    margin = tolerances + error
    time = np.where(travel > 0, horizon * gap / travel, np.inf)
    values = np.where((time > horizon + margin) | (travel < floor / 2), np.nan, time)
    may_be_none = (time > horizon - margin) | (travel < floor)
    # The header's "within so much of the value": there 0 is right, and so is what a gap would give.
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
