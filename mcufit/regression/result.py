"""What `mcufit.fit` returns."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from mcufit.errors import McufitError
from mcufit.exact.normal import Condition, solve
from mcufit.exact.printing import decimal
from mcufit.exact.real import midpoint
from mcufit.regression.arrays import columns_of, names_of
from mcufit.regression.curve import ChebyshevCurve, Domain
from mcufit.regression.equation import DOUBLE_DIGITS, Multiplicand, digits_needed, equation_of
from mcufit.regression.problem import Problem
from mcufit.regression.solution import Solution, to_float
from mcufit.tables.column import Floats


@dataclass(frozen=True)
class Working:
    """The steps of θ = (XᵀWX + Λ)⁻¹XᵀWy, rounded to floats."""

    X: Floats
    XtX: Floats  # with any weights
    inverse: Floats  # of XᵀX with any ridge added
    Xty: Floats

    def __str__(self) -> str:
        steps = {"X": self.X, "XᵀX": self.XtX, "inverse": self.inverse, "Xᵀy": self.Xty}
        return "\n\n".join(f"{name} =\n{value}" for name, value in steps.items())


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A least-squares fit, solved exactly. Its figures are in the order of `terms`, intercept first."""

    problem: Problem
    solution: Solution
    by_name: bool = field(default=True, kw_only=True)  # whether the inputs came with names of their own

    @property
    def terms(self) -> tuple[str, ...]:
        return self.solution.terms

    @property
    def rows(self) -> int:
        return self.solution.rows

    @cached_property
    def coefficients(self) -> Floats:
        """Each is the float nearest to the exact coefficient."""
        return np.array([to_float(value) for value in self.solution.coefficients])

    @cached_property
    def exact_coefficients(self) -> tuple[Fraction, ...]:
        return tuple(map(midpoint, solve(self.solution.penalised, self.solution.moments, self.terms).entries()))

    @property
    def standard_errors(self) -> Floats:
        """NaN where there are no more rows than terms."""
        return np.array(self.solution.standard_errors or [np.nan] * len(self.terms))

    @property
    def r_squared(self) -> float:
        """About the mean of y, or about zero with no intercept. NaN where y never differs from that."""
        return np.nan if self.solution.r_squared is None else self.solution.r_squared

    @property
    def residual_rms(self) -> float:
        """√(Σwr²/n)."""
        return self.solution.residual_rms

    @property
    def condition(self) -> Condition:
        """The condition number of XᵀX, as `given` and with X's columns `scaled` to unit length."""
        return self.solution.condition

    @cached_property
    def residuals(self) -> Floats:
        """y less the fit, in each row."""
        target = self.problem.target
        if self.solution.residual_squares == 0 and not self.problem.weights:
            return np.zeros(len(target))
        origin = sum(target.extremes) / Fraction(2)
        return target.floats(origin) - self.curve.at(list(self.problem.inputs.values()), origin)

    @cached_property
    def curve(self) -> ChebyshevCurve:
        return ChebyshevCurve.of(self.problem, self.solution)

    def predict(self, X: Any) -> Floats:
        """The fit at each row of X. With several inputs, a flat list is one row."""
        inputs = list(self.problem.inputs)
        if self.by_name and (names := names_of(X)) is not None:
            if absent := [name for name in inputs if name not in names]:
                raise McufitError(f"there is no column '{absent[0]}'", f"Give {', '.join(inputs)}.", where="X")
            labels = dict(zip(names, getattr(X, "columns", X), strict=True))
            X = {name: X[labels[name]] for name in inputs}
        elif len(inputs) > 1 and names_of(X) is None and len(np.atleast_1d(np.array(X, dtype=object)).shape) == 1:
            X = [X]
        if len(columns := columns_of(X, "X")) != len(inputs):
            cause = f"the fit has {len(inputs)} inputs, not {len(columns)}"
            raise McufitError(cause, f"Give {', '.join(inputs)}.", where="X")
        return self.curve.at(list(columns.values()))

    def working(self) -> Working:
        """X, XᵀX, the inverse and Xᵀy. Print it to read them."""
        problem, solution = self.problem, self.solution
        powers = range(1, problem.highest_power + 1)
        columns = [np.ones(len(problem.target))] * problem.intercept
        columns += [column.floats() ** power for column in problem.inputs.values() for power in powers]
        gram, moments = (
            np.array(list(map(to_float, step.entries()))) for step in (solution.gram, solution.moments)
        )
        return Working(np.column_stack(columns), gram.reshape(len(moments), -1), solution.inverse(), moments)

    @property
    def printed_coefficients(self) -> list[str]:
        """To a double's digits, or to as many more as it takes to give the residual."""
        digits = max(DOUBLE_DIGITS, digits_needed(self.solution))
        return [decimal(midpoint(value), digits) for value in self.solution.coefficients]

    @property
    def equation(self) -> str:
        """The fit as text, with enough digits that their rounding is lost in the residual."""
        problem = self.problem
        powers = range(1, problem.highest_power + 1)
        factors = [Multiplicand("")] * problem.intercept
        factors += [Multiplicand(name + f"**{k}" * (k > 1), name, k) for name in problem.inputs for k in powers]
        domains = {name: Domain.of(column) for name, column in problem.inputs.items()}
        return equation_of(self.solution, problem.target_name, factors, domains)

    def __repr__(self) -> str:
        return f"<Fit {self.equation}; {self.rows} rows, R² = {self.r_squared:.6g}>"
