"""A fit to be made: its data, its model, and its exact solution."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from flint import fmpq, fmpq_mat

from mcufit.errors import McufitError
from mcufit.exact.real import rational
from mcufit.regression.solution import Solution, require_rows, solve_sums, to_float
from mcufit.regression.sums import Powers, exact_sums
from mcufit.spec.model import MAX_TERMS
from mcufit.spec.terms import INTERCEPT
from mcufit.tables.column import Column

MAX_INPUTS = 1000

# A column that others give to within 1e-14 of its length differs from them only by a float's rounding.
_ROUNDING_INFLATION = 1e28
_INVOLVED = 1e-12


@dataclass(frozen=True, eq=False)
class Problem:
    """The target against each input, or against the powers of the only one."""

    inputs: Mapping[str, Column]
    target: Column
    target_name: str = "y"
    intercept: bool = True
    degree: int | None = None
    ridge: Fraction = Fraction(0)
    weights: Column | None = None
    standardize: bool = False

    def __post_init__(self) -> None:
        if len(self.inputs) > MAX_INPUTS:
            raise McufitError(f"{len(self.inputs)} inputs are past the limit of {MAX_INPUTS}", "Use fewer.")
        if self.highest_power != 1 and len(self.inputs) != 1:
            cause = f"a degree needs exactly one input, and there are {len(self.inputs)}"
            raise McufitError(cause, f"Choose one of: {', '.join(self.inputs)}.")
        if not 0 <= self.highest_power <= MAX_TERMS:
            raise McufitError(f"the degree {self.degree} is past the limit", f"Use one from 0 to {MAX_TERMS}.")
        if self.ridge < 0:
            raise McufitError("ridge is negative", "Use zero or a positive number.")
        if not self.terms:
            raise McufitError("the model has no terms", "Keep the intercept, or add an input.")
        if INTERCEPT in self.terms[self.intercept :]:
            raise McufitError(f"an input is named '{INTERCEPT}'", "Rename it, or leave it out.")
        require_rows(self.rows, len(self.terms), self.ridge)

    @property
    def highest_power(self) -> int:
        return 1 if self.degree is None else self.degree

    @cached_property
    def rows(self) -> int:
        """How many rows have any weight."""
        return int(np.count_nonzero(self.weights.parts[0])) if self.weights else len(self.target)

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """The coefficients' names, which are those of a spec."""
        by_power = self.degree is not None and len(self.inputs) == 1
        names = [f"c{power + 1}" for power in range(self.highest_power)] if by_power else list(self.inputs)
        return (INTERCEPT, *names) if self.intercept else tuple(names)

    def solve(self, on_progress: Callable[[float], object] = lambda share: None) -> Solution:
        groups = [Powers(column, self.highest_power) for column in self.inputs.values() if self.highest_power]
        ones = Column((np.broadcast_to(1.0, len(self.target)),))
        sums = exact_sums([Powers(ones), *groups, Powers(self.target)], self.weights, on_progress)
        penalties = [rational(self.ridge) * self._variance(sums, term) for term in range(1, sums.nrows() - 1)]
        if self.intercept:
            penalties.insert(0, fmpq(0))
        else:
            sums = fmpq_mat([row[1:] for row in sums.tolist()[1:]])
        solution = solve_sums(sums, self.terms, self.rows, penalties)
        self._require_independent(solution)
        for term, value in zip(self.terms, solution.coefficients, strict=True):
            if value != 0 and not sys.float_info.min < abs(to_float(value)) < sys.float_info.max:
                raise McufitError(f"the coefficient {term} is past the range of a float", "Use other units.")
        return solution

    def _variance(self, sums: fmpq_mat, term: int) -> fmpq:
        """Penalising a term by its variance is the same as fitting it at unit variance and scaling back."""
        if not self.standardize:
            return fmpq(1)
        variance: fmpq = sums[term, term] / sums[0, 0] - (sums[0, term] / sums[0, 0]) ** 2
        return variance or fmpq(1)

    def _require_independent(self, solution: Solution) -> None:
        """An exact solver would make much of the last bits in which 0.1·x differs from x / 10."""
        if self.ridge or len(self.inputs) < 2 or (worst := max(solution.inflation)) < _ROUNDING_INFLATION:
            return
        involved = [
            t for t, factor in zip(self.terms, solution.inflation, strict=True) if factor > worst * _INVOLVED
        ]
        if any(self.inputs[term].unit != 1 for term in involved if term in self.inputs):
            cause = (
                f"the model is singular: the terms {', '.join(involved)} depend on each other, but for rounding"
            )
            raise McufitError(cause, f"Remove {involved[-1]}, or set ridge to a small positive number.")
