"""Solves a spec's model on its table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from math import isclose

import numpy as np
from flint import arb, arb_mat

from mcufit.errors import McufitError, located
from mcufit.exact.expression import Apply, Expression, Node
from mcufit.exact.floats import FLOATS
from mcufit.exact.normal import ImpreciseError
from mcufit.exact.real import Real
from mcufit.fits.trained.cells import as_floats, as_reals, in_each_row
from mcufit.fits.trained.curve import PREDICTION
from mcufit.fits.trained.rows import Rows, require_covered, usable_rows
from mcufit.regression.findings import basis_of
from mcufit.regression.problem import Problem
from mcufit.regression.result import Fit as HostFit
from mcufit.regression.solution import Solution, least_squares
from mcufit.spec.document import Spec
from mcufit.spec.model import Model
from mcufit.spec.terms import Term
from mcufit.tables.column import MAX_BITS, Column, Floats
from mcufit.tables.table import DataTable

MAX_CELLS = 5_000_000


@dataclass(frozen=True, eq=False)
class TableFit:
    """A solved table, with each row's target and residual."""

    rows: Rows
    solution: Solution
    target: Floats
    residuals: Floats
    basis: Callable[[], Floats]  # columns that span the terms

    @property
    def values(self) -> dict[str, Floats]:
        return {name: as_floats(cells) for name, cells in self.rows.values.items()}

    def output_in_rows(self, output: Expression, coefficients: Mapping[str, Real]) -> tuple[Floats, Floats]:
        """The output at the data, and at the fitted curve."""
        known = {name: np.float64(float(arb(value))) for name, value in coefficients.items()}
        with np.errstate(all="ignore"):
            measured, fitted = (
                output.evaluate(FLOATS, {**known, PREDICTION: values})
                for values in (self.target, self.target - self.residuals)
            )
        return np.atleast_1d(measured), np.atleast_1d(fitted)

    def residual_of(self, output: Expression, coefficients: Mapping[str, Real]) -> tuple[float, float]:
        """The RMS and the largest difference between the output at the fitted curve and at the data."""
        with np.errstate(all="ignore"):
            sizes = np.abs(np.subtract(*self.output_in_rows(output, coefficients)))
        sizes = sizes[np.isfinite(sizes)]
        return _rms(sizes), float(sizes.max(initial=0))


def fit_table(table: DataTable, spec: Spec, terms: Sequence[Term]) -> TableFit:
    """Least squares at FLINT's current precision."""
    assert spec.trained
    rows = usable_rows(table, spec.trained, spec.inputs)
    if not spec.trained.extrapolate:
        require_covered(rows, spec.inputs)
    with located("model"):
        return _fit_columns(rows, spec.model, terms) or _fit_row_by_row(rows, spec.model, terms)


def _fit_columns(rows: Rows, model: Model, terms: Sequence[Term]) -> TableFit | None:
    """The fast way, as `mcufit fit` goes, for terms that are products of the table's own columns."""
    columns = {name: cells for name, cells in rows.values.items() if isinstance(cells, Column)}
    if len(columns) < len(rows.values) or not isinstance(rows.target, Column):
        return None
    degree = model.degree if model.degree and not (model.terms or model.harmonics) else None
    if not degree:
        products = {term.name: _product(term.expression.root, columns) for term in terms[model.intercept :]}
        columns = {name: column for name, column in products.items() if column is not None}
        if not columns or len(columns) < len(products):
            return None
    problem = Problem(columns, rows.target, intercept=model.intercept, degree=degree, ridge=model.ridge)
    solution = problem.solve()
    host = HostFit(problem, solution)
    fit = TableFit(rows, solution, rows.target.floats(), host.residuals, partial(basis_of, host))
    # These residuals are floats, which terms that nearly cancel can spoil. Their exact RMS shows if they have.
    return fit if isclose(_rms(fit.residuals), solution.residual_rms, rel_tol=1e-5) else None


def _product(node: Node, columns: Mapping[str, Column]) -> Column | None:
    """The node in each row, if it only multiplies columns and the result is of a size that a `Column` holds."""
    match node:
        case str():
            return columns.get(node)
        case Apply("*", (left, right)):
            a, b = _product(left, columns), _product(right, columns)
            if a is not None and b is not None and a.bits + b.bits <= MAX_BITS:
                return Column.of_integers(a.integers() * b.integers(), a.unit * b.unit)
        case Apply("**", (left, Fraction(numerator=power, denominator=1))):
            if (a := _product(left, columns)) is not None and max(a.bits, 1) * power <= MAX_BITS:
                return Column.of_integers(a.integers() ** power, a.unit**power)
    return None


def _fit_row_by_row(rows: Rows, model: Model, terms: Sequence[Term]) -> TableFit:
    if len(rows.lines) * len(terms) > MAX_CELLS:
        cause = f"{len(rows.lines):,} rows × {len(terms)} terms are past the limit of {MAX_CELLS:,} for formulas"
        raise McufitError(cause, "Use fewer rows, or only powers and products of columns.")
    values, target = {name: as_reals(cells) for name, cells in rows.values.items()}, as_reals(rows.target)
    columns = {}
    for term in terms:
        with located(term.key):
            columns[term.name] = in_each_row(term.expression, values, rows.lines, rows.path)
    solution = least_squares(columns, target, ridge=model.ridge)
    residuals = (arb_mat([target]) - arb_mat([solution.coefficients]) * arb_mat(list(columns.values()))).entries()
    observed = as_floats(rows.target)
    if not max(float(value.rad()) for value in residuals) <= np.abs(observed).max() * 2.0**-100:
        raise ImpreciseError

    def basis() -> Floats:
        return np.array([[float(arb(value)) for value in column] for column in columns.values()]).T

    return TableFit(rows, solution, observed, np.array([float(value) for value in residuals]), basis)


def _rms(values: Floats) -> float:
    largest = float(np.abs(values).max(initial=0))
    return largest * float(np.sqrt(np.mean((values / largest) ** 2))) if largest else 0.0
