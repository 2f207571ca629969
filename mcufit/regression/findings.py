"""What in the data deserves a second look: markers, outliers, inputs that repeat others, and wild curves."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from math import expm1
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.typing import NDArray

from mcufit.regression.equation import doubles_suffice
from mcufit.regression.result import Fit
from mcufit.regression.solution import Solution, to_float
from mcufit.spec.terms import INTERCEPT
from mcufit.tables.column import Column, Floats
from mcufit.tables.notes import counted, listed

FALSE_ALARMS = 0.01  # the share of tables with normal noise in which some row is called an outlier

_NINES = [
    sign * (10**n - Fraction(1, 10**places)) for n in range(2, 10) for places in range(3) for sign in (1, -1)
]
# Then the ends of 16- and 32-bit types, an absent DS18B20, and the overflow and NaN of SCPI instruments.
_MARKERS = {*_NINES, -32768, -32767, 32767, 65535, -(2**31), 2**31 - 1, 2**32 - 1, -127}
_MARKERS |= set(map(Fraction, ("9.9e37", "-9.9e37", "9.91e37", "-999.25")))
_HIGH_INFLATION = 1e4
_LEVERAGE_ROWS_PER_TERM = 1000  # in longer tables, a typical row has no pull on the fit
_LEVERAGE_WORK = 1e9
_WILD_SWING = 0.25  # of the data's span; a parabola through three even rows stays within an eighth
_SWEEP_PLACES = 129


@dataclass(frozen=True)
class Marker:
    """A value that probably stands for no reading."""

    column: str
    value: Fraction
    rows: NDArray[np.intp]


def likely_markers(name: str, column: Column) -> list[Marker]:
    """Customary markers that lie far from the column's other values."""
    ends = [end for end in set(column.extremes) if end in _MARKERS]
    found = []
    for end in sorted(ends):
        is_end = column.equals(end)
        # The other end may be a marker too.
        for others in (~is_end, ~np.any([column.equals(each) for each in ends], axis=0)):
            if others.sum() > 1:
                low, high = column[others].extremes
                gap = max(low - end, end - high)
                if gap > high - low or (end < 0 <= low and others.sum() * gap > 10 * (high - low)):
                    found.append(Marker(name, end, np.flatnonzero(is_end)))
                    break
    return found


@dataclass(frozen=True, eq=False)
class Findings:
    """About a fit of a file's table. `mcufit fit` and `[trained]` each supply what they know of theirs."""

    solution: Solution
    lines: NDArray[np.int64]  # of the rows in the file
    columns: Mapping[str, Column]  # that were read
    target: Floats
    residuals: Floats
    basis: Callable[[], Floats]  # columns that span the terms, as well conditioned as they can be had
    terms_are_inputs: bool  # and not functions of one input, which always look alike
    between: Callable[[], "Sweep | None"]
    in_spec: bool  # whether the cures are keys of a spec, or options

    @cached_property
    def markers(self) -> list[Marker]:
        """Values that were fitted as readings, but probably stand for none."""
        return [marker for name, column in self.columns.items() for marker in likely_markers(name, column)]

    @cached_property
    def outliers(self) -> dict[int, float]:
        """The line and residual of each row that the others' fit misses by more than noise would, worst first.

        This is the t test of studentised residuals, corrected for the number of rows.
        """
        rows, rms = self.solution.rows, self.solution.residual_rms
        spare = rows - len(self.solution.terms) - 1
        if spare < 1 or rms <= 1e-13 * np.ptp(self.target):
            return {}
        # Wallace's approximation: z = (8v + 1)/(8v + 3) · √(v · ln(1 + t²/v)), and 1 + t²/v is the ratio of
        # the residual sums of squares with and without the row.
        z = -NormalDist().inv_cdf(FALSE_ALARMS / (2 * rows)) * (8 * spare + 3) / (8 * spare + 1)
        share = (self.residuals / rms) ** 2 / (rows * np.maximum(1 - self._leverage(), 1e-9))
        found = np.flatnonzero(share > -expm1(-z * z / spare))
        found = found[np.argsort(-share[found], kind="stable")]
        return dict(zip(self.lines[found].tolist(), self.residuals[found].tolist(), strict=True))

    @property
    def _has_ridge(self) -> bool:
        return self.solution.penalised is not self.solution.gram

    def _leverage(self) -> Floats | float:
        rows, terms = self.solution.rows, len(self.solution.terms)
        if self._has_ridge:
            return 0.0
        if rows > _LEVERAGE_ROWS_PER_TERM * terms or rows * terms**2 > _LEVERAGE_WORK:
            return terms / rows
        return np.asarray((np.linalg.qr(self.basis()).Q ** 2).sum(axis=1))

    def _nearly_dependent(self) -> list[str]:
        """The inputs that the others give to within 1% of their spread."""
        if self._has_ridge or not self.terms_are_inputs:
            return []
        terms, gram = self.solution.terms, self.solution.gram
        intercept = terms[0] == INTERCEPT

        def inflation(term: int) -> float:
            varying = 1 - gram[0, term] ** 2 / (gram[0, 0] * gram[term, term]) if intercept else 1
            return self.solution.inflation[term] * to_float(varying)

        return [terms[t] for t in range(intercept, len(terms)) if inflation(t) > _HIGH_INFLATION]

    def _swing(self) -> Iterator[str]:
        if (sweep := self.between()) is None:
            return
        low, high = self.target.min(), self.target.max()
        beyond = np.maximum(sweep.values - high, low - sweep.values)
        worst = beyond.argmax()
        # With no intercept, or with ridge, a curve can lie beside its data and still not swing.
        if high > low and beyond[worst] > _WILD_SWING * (high - low) + np.abs(self.residuals).max():
            place = ", ".join(f"{name} = {values[worst]:.12g}" for name, values in sweep.places.items())
            yield (
                f"The curve swings far outside its data between the rows: it reaches {sweep.values[worst]:.4g} at "
                f"{place}, and the data run from {low:.4g} to {high:.4g}. "
                "Lower the degree, or add rows there."
            )

    @cached_property
    def notes(self) -> tuple[str, ...]:
        notes = []
        for marker in self.markers:
            value = f"{float(marker.value):.15g}"
            cure = f"set missing = [{value}] in [trained]." if self.in_spec else f"add --missing {value}"
            notes.append(
                f"{value} in '{marker.column}' looks like a marker of no reading, and was fitted as a value "
                f"({listed(self.lines[marker.rows])}). To leave it out, {cure}"
            )
        if self.outliers:
            worst = [f"{line} ({residual:+.3g})" for line, residual in self.outliers.items()]
            notes.append(f"{counted(len(worst), 'outlier')}, kept in the fit. Worst first: {listed(worst)}.")
        if dependent := self._nearly_dependent():
            ridge = "ridge in [model]" if self.in_spec else "--ridge"
            notes.append(
                f"The {listed(dependent, 'input')} can almost be computed from the others, which makes the "
                f"coefficients unreliable. Leave one out, or set {ridge}."
            )
        notes += self._swing()
        is_noisy = self.solution.residual_rms > 1e-9 * np.abs(self.target).max()  # or no double could show it
        if is_noisy and not doubles_suffice(self.solution):
            notes.append("The terms cancel too far for coefficients that are doubles. Keep every printed digit.")
        if self.solution.rows <= len(self.solution.terms):
            notes.append("With no more rows than terms, nothing measures the noise: there are no standard errors.")
        return tuple(notes)


class Sweep(NamedTuple):
    """A curve at places between its rows."""

    places: Mapping[str, Floats]  # by input
    values: Floats


def places_between(rows: Floats) -> Floats:
    """Evenly over the data, and inside the outermost gaps, where polynomials swing most."""
    places = np.linspace(rows.min(), rows.max(), _SWEEP_PLACES)
    if len(rows) > _SWEEP_PLACES**2:
        return places
    ordered = sorted(set(rows.tolist()))  # np.unique would import all of numpy.ma
    gaps = [*pairwise(ordered[:5]), *pairwise(ordered[-5:])]
    return np.concatenate([places, *(np.linspace(*ends, 6) for ends in gaps)])


def basis_of(fit: Fit) -> Floats:
    """In Chebyshev polynomials, as powers would cancel."""
    problem = fit.problem
    columns: list[Floats] = [np.ones((fit.rows, 1))] * problem.intercept
    for column, span in zip(problem.inputs.values(), fit.curve.spans, strict=True):
        basis = chebvander(span.normalised(column), problem.highest_power).astype(np.float64)
        columns.append(basis[:, 1:] if problem.intercept else basis[:, :-1] * column.floats()[:, None])
    return np.hstack(columns)
