"""Solves a spec's model on its table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from flint import arb, arb_mat

from mcufit.algebra.expression import Expression
from mcufit.algebra.floats import FLOATS
from mcufit.algebra.normal import ImpreciseError
from mcufit.algebra.real import Real
from mcufit.errors import located
from mcufit.regression.solution import Solution, least_squares
from mcufit.spec.document import Spec
from mcufit.spec.terms import Term
from mcufit.tables.column import Floats
from mcufit.tables.reader import DataTable
from mcufit.trained.curve import PREDICTION
from mcufit.trained.rows import Rows, in_each_row, require_covered, usable_rows


@dataclass(frozen=True, eq=False)
class Fit:
    """A solved table, with each row's target and residual."""

    rows: Rows
    solution: Solution
    target: Floats
    residuals: Floats

    def residual_of(self, output: Expression, coefficients: Mapping[str, Real]) -> tuple[float, float]:
        """The RMS and the largest difference between the output at the fitted curve and at the data."""
        known = {name: np.float64(float(arb(value))) for name, value in coefficients.items()}
        with np.errstate(all="ignore"):
            measured, fitted = (
                output.evaluate(FLOATS, {**known, PREDICTION: values})
                for values in (self.target, self.target - self.residuals)
            )
            sizes = np.abs(np.atleast_1d(measured - fitted))
        sizes = sizes[np.isfinite(sizes)]
        largest = float(sizes.max(initial=0))
        return (largest * float(np.sqrt(np.mean((sizes / largest) ** 2))) if largest else 0.0), largest


def fit_table(table: DataTable, spec: Spec, terms: Sequence[Term]) -> Fit:
    """Least squares at FLINT's current precision."""
    assert spec.trained
    rows = usable_rows(table, spec.trained, spec.inputs)
    if not spec.trained.extrapolate:
        require_covered(rows, spec.inputs)
    columns = {}
    for term in terms:
        with located(term.key):
            columns[term.name] = in_each_row(term.expression, rows.values, rows.lines, rows.path)
    with located("model"):
        solution = least_squares(columns, rows.target, ridge=spec.model.ridge)
    target = arb_mat([list(rows.target)])
    residuals = (target - arb_mat([solution.coefficients]) * arb_mat(list(columns.values()))).entries()
    observed = np.array([float(value) for value in target.entries()])
    if not max(float(value.rad()) for value in residuals) <= np.abs(observed).max() * 2.0**-100:
        raise ImpreciseError
    return Fit(rows, solution, observed, np.array([float(value) for value in residuals]))
