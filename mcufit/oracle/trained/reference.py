"""The fit again in numpy, sharing no arithmetic with the generator, and with an estimate of its own error."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import Chebyshev

from mcufit.errors import McufitError
from mcufit.exact.expression import Apply, Expression
from mcufit.exact.floats import FLOATS
from mcufit.fits.trained.curve import PREDICTION
from mcufit.spec.terms import INTERCEPT, Term
from mcufit.tables.column import Floats

_EPSILON = float(np.finfo(np.float64).eps)
_SAFETY = 8


class TrainedReference:
    """Predicts from inputs in physical units. `with_coefficients` or `fit` gives it something to predict with."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self._terms = terms
        self._domain: tuple[float, float] | None = None
        self._means = np.zeros(len(terms))
        self._coefficients = np.zeros(len(terms))
        self._doubts: list[Floats] = []  # the error of x·θ is at most the sum of ‖x·doubt‖

    def with_coefficients(self, coefficients: Sequence[Fraction]) -> None:
        self._coefficients = np.array([float(value) for value in coefficients])

    def fit(self, values: Mapping[str, Floats], target: Floats, ridge: float, *, any_basis: bool) -> None:
        """With `any_basis` the coefficients are not needed, and Chebyshev polynomials stand in for powers."""
        has_intercept = self._terms[0].name == INTERCEPT
        if any_basis and has_intercept and not ridge and len(values) == 1:
            (only,) = values.values()
            self._domain = (only.min(), only.max()) if only.min() < only.max() else None
        columns, errors = self._columns(values, len(target))
        for term, column in zip(self._terms, columns.T, strict=True):
            if not np.isfinite(column).all():
                cause = f"numpy cannot check {term.expression.text}, which has no finite value in float64"
                raise McufitError(cause, "Use other units, or narrow the range.", where=term.key)
        if has_intercept:
            self._means[1:] = columns[:, 1:].mean(axis=0)
        penalties = np.diag([0.0 if term.name == INTERCEPT else np.sqrt(ridge) for term in self._terms])
        design = np.vstack([columns - self._means, penalties])
        wanted = np.concatenate([target, np.zeros(len(penalties))])
        lengths = _norm(design)
        left, singular, right = np.linalg.svd(design / lengths, full_matrices=False)
        inverse = right.T / np.maximum(singular, _EPSILON**2) / lengths[:, None]
        self._coefficients = inverse @ (left.T @ wanted)
        # First-order perturbation of least squares: δθ = X⁺(δy − δX·θ) + (XᵀX)⁻¹·δXᵀr.
        spoilt = _norm(errors) + _EPSILON * len(lengths) * lengths
        residual = _norm(wanted - design @ self._coefficients)
        self._doubts = [
            inverse * (_EPSILON * _norm(target) + spoilt @ np.abs(self._coefficients)),
            inverse / np.maximum(singular, _EPSILON**2) * _norm(spoilt / lengths) * residual,
        ]

    @np.errstate(all="ignore")
    def outputs(
        self, expressions: Sequence[Expression], values: Mapping[str, Floats], rows: int
    ) -> list[tuple[Floats, Floats]]:
        """Each output in each row, and how far numpy may be out there: without limit, where a float overflows."""
        columns, errors = self._columns(values, rows)
        # The intercept of the terms as written is the prediction where all the others are zero.
        units = np.eye(len(self._terms))
        mixes = {PREDICTION: columns, **{term.name: units[[i]] for i, term in enumerate(self._terms)}}
        centres, doubts = {}, {}
        for name, mix in mixes.items():
            centred = mix - mix[:, :1] * self._means
            centres[name] = centred @ self._coefficients
            spoilt = errors if name == PREDICTION else _EPSILON * np.abs(centred)
            doubts[name] = spoilt @ np.abs(self._coefficients) + sum(_norm((centred @ d).T) for d in self._doubts)
        results = []
        for expression in expressions:
            value = expression.evaluate(FLOATS, centres) + np.zeros(rows)
            tolerance = _SAFETY * _EPSILON * np.abs(value)
            for name in expression.names & centres.keys():
                moved = expression.evaluate(FLOATS, {**centres, name: centres[name] + _SAFETY * doubts[name]})
                tolerance += np.where(np.isfinite(centres[name]), np.nan_to_num(np.abs(moved - value)), np.inf)
            results.append((value, tolerance))
        return results

    @np.errstate(all="ignore")
    def _columns(self, values: Mapping[str, Floats], rows: int) -> tuple[Floats, Floats]:
        """X, and how much each entry moves when an input is out by its last bits."""
        columns, errors = np.zeros((2, rows, len(self._terms)))
        for index, term in enumerate(self._terms):
            column = self._column(term, values) + np.zeros(rows)
            nudged = [
                self._column(term, {**values, name: values[name] * (1 + sign * 2 * _EPSILON)})
                for name in sorted(term.expression.names & values.keys())
                for sign in (1, -1)
            ]
            for other in nudged:
                # Rounding can take sqrt's argument just below zero, where a neighbouring float is inside.
                column = np.where(np.isnan(column), other, column)
            columns[:, index] = column
            errors[:, index] = _EPSILON * np.abs(column) + sum(np.nan_to_num(np.abs(n - column)) for n in nudged)
        return columns, errors

    def _column(self, term: Term, values: Mapping[str, Floats]) -> Any:
        if self._domain and term.power and term.expression.root == _plain_power(term, values):
            return Chebyshev.basis(term.power, self._domain)(*values.values())
        return term.expression.evaluate(FLOATS, values)


def _plain_power(term: Term, values: Mapping[str, Floats]) -> Apply:
    return Apply("**", (next(iter(values)), Fraction(term.power or 0)))


def _norm(array: Floats) -> Any:
    """Of each column, without overflow."""
    return np.hypot.reduce(array, axis=0)
