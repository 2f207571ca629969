"""What in the data deserves a second look: markers of no reading, outliers, and inputs that repeat others."""

from dataclasses import dataclass
from fractions import Fraction
from math import expm1
from statistics import NormalDist

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.typing import NDArray

from mcufit.regression.result import Fit
from mcufit.regression.solution import to_float
from mcufit.tables.column import Column, Floats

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


def outliers(fit: Fit) -> NDArray[np.intp]:
    """The rows that the fit of all the others misses by more than noise would, worst first.

    This is the t test of studentised residuals, corrected for the number of rows.
    """
    spare = fit.rows - len(fit.terms) - 1
    low, high = fit.problem.target.extremes
    if spare < 1 or fit.residual_rms <= 1e-13 * float(high - low):
        return np.array([], dtype=np.intp)
    # Wallace's approximation: z = (8v + 1)/(8v + 3) · √(v · ln(1 + t²/v)), and 1 + t²/v is the ratio of
    # the residual sums of squares with and without the row.
    z = -NormalDist().inv_cdf(FALSE_ALARMS / (2 * fit.rows)) * (8 * spare + 3) / (8 * spare + 1)
    share = (fit.residuals / fit.residual_rms) ** 2 / (fit.rows * np.maximum(1 - _leverage(fit), 1e-9))
    rows = np.flatnonzero(share > -expm1(-z * z / spare))
    return rows[np.argsort(-share[rows], kind="stable")]


def _leverage(fit: Fit) -> Floats | float:
    problem, terms = fit.problem, len(fit.terms)
    if problem.ridge:
        return 0.0
    if fit.rows > _LEVERAGE_ROWS_PER_TERM * terms or fit.rows * terms**2 > _LEVERAGE_WORK:
        return terms / fit.rows
    columns: list[Floats] = [np.ones((fit.rows, 1))] * problem.intercept
    for column, span in zip(problem.inputs.values(), fit.curve.spans, strict=True):
        basis = chebvander(span.normalised(column), problem.highest_power).astype(np.float64)
        columns.append(basis[:, 1:] if problem.intercept else basis[:, :-1] * column.floats()[:, None])
    return np.asarray((np.linalg.qr(np.hstack(columns)).Q ** 2).sum(axis=1))


def nearly_dependent(fit: Fit) -> list[str]:
    """The inputs that the others give to within 1% of their spread."""
    problem, gram = fit.problem, fit.solution.gram
    if problem.ridge or len(problem.inputs) < 2:
        return []

    def inflation(term: int) -> float:
        varying = 1 - gram[0, term] ** 2 / (gram[0, 0] * gram[term, term]) if problem.intercept else 1
        return fit.solution.inflation[term] * to_float(varying)

    return [fit.terms[t] for t in range(problem.intercept, len(fit.terms)) if inflation(t) > _HIGH_INFLATION]
