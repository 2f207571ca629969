"""numpy's fits of many windows at once, which may differ in their models and in the samples that they keep."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from mcufit.batch import Flags, Floats, Integers
from mcufit.exact.expression import Expression
from mcufit.oracle.window.reference import ReferenceForm, WindowReference, conditioning


def applied(matrices: Floats, rows: Floats) -> Floats:
    """The rows fall into runs of one length, one run for each matrix. Each row is multiplied by its run's."""
    return (rows.reshape(len(matrices), -1, rows.shape[1]) @ matrices).reshape(len(rows), -1)


class ReferenceStack:
    """Systems of equations for one signal. Each is one of the `references`, less the samples that it leaves out.

    `models` and `kept` have a row for each system. The windows come in runs of one length, `run`, and `systems`
    says which is each run's. What comes back has a row for each window, or one row that serves them all.
    """

    @np.errstate(all="ignore")
    def __init__(
        self,
        references: Sequence[WindowReference],
        models: Integers,
        kept: Flags | None,
        systems: Integers,
        run: int = 1,
    ) -> None:
        self._references, self._models = references, models
        self._runs, self._systems = (systems, systems.repeat(run)) if len(models) > 1 else (systems[:1],) * 2
        self.first = first = references[0]  # for all that they share
        self._matrices = np.array([each.system for each in references])[models]
        self._roots = first.root_weights[None]
        self.kept: Flags | bool = True
        if kept is not None and not kept.all():
            self._matrices[:, : kept.shape[1]] *= kept[:, :, None]
            self.kept = kept[self._systems]
            self._roots = self._roots * self.kept
        is_finite = np.array([each.is_finite for each in references])[models]
        self._matrices[~is_finite] = 0
        left, values, right = np.linalg.svd(self._matrices, full_matrices=False)
        self._left, self._values, self._right = left[self._runs], values[self._systems], right[self._runs]
        self._smallest, self._condition, self._can_tell = conditioning(self._values, first.margin)
        self._matrices = self._matrices[self._runs]

    @classmethod
    def of(cls, reference: WindowReference) -> "ReferenceStack":
        """For windows that all have this model, and keep every sample."""
        return cls([reference], np.zeros(1, np.int64), None, np.zeros(1, np.int64))

    def each(self, value: Callable[[WindowReference], Any]) -> Floats:
        """What each window's reference gives."""
        return self._gathered(list(map(value, self._references)))

    def _gathered(self, values: Sequence[Any]) -> Floats:
        return np.asarray(np.array(values)[self._models[self._systems]])

    @cached_property
    def columns(self) -> Floats:
        """For each run."""
        return np.array([each.columns for each in self._references])[self._models[self._runs]]

    @cached_property
    def _sizes(self) -> Floats:
        return self.each(lambda reference: reference.sizes)

    def form(self, expression: Expression, unit: Fraction = Fraction(1)) -> ReferenceForm:
        """A linear output over `unit`."""
        origin = self.first.origin
        if origin.is_finite and origin.is_same_at_any_count(expression):
            vector, constant, per_count = origin.form(expression, unit)
            return ReferenceForm(vector * (origin.sizes / self._sizes), constant, per_count)
        parts = zip(*(each.form(expression, unit) for each in self._references), strict=True)
        return ReferenceForm(*map(self._gathered, parts))

    def _solved(self, series: Floats) -> tuple[Floats, Floats, Flags]:
        """Each row's coefficients and weighted residuals, and whether float64 can tell them."""
        right = np.zeros((len(series), self._matrices.shape[1]))
        right[:, : series.shape[1]] = series * self._roots
        is_known = self._can_tell & np.isfinite(right).all(axis=1)
        right[~is_known] = 0
        if len(self._matrices) == 1:
            solution = np.linalg.lstsq(self._matrices[0], right.T, rcond=0)[0].T
        else:  # lstsq takes no stack, so these are its steps
            solution = applied(self._right, applied(self._left, right) / self._values)
        solution[~is_known] = 0
        return solution, right - applied(self._matrices.mT, solution), is_known

    def fit(self, levels: Floats) -> tuple[Floats, Floats]:
        """For each row of levels, its coefficients on `columns`, and how far out they may be in 2-norm."""
        solution, residuals, is_known = self._solved(levels)
        rounding = abs(self.first.offset) * _norms(self._roots)
        # The first-order perturbation bound for least squares, with a margin for the size of the problem.
        sensitivity = self._condition * (_norms(solution) + _norms(residuals) / self._smallest)
        return solution, np.where(is_known, self.first.margin * (sensitivity + rounding / self._smallest), np.inf)

    def misfit(self, counts: Integers) -> Floats:
        """The residual of every sample, under the fit of those that are kept."""
        levels = self.first.levels(counts)
        return levels - applied(self.columns.mT, self.fit(levels)[0])

    def unexplained(self, series: Floats) -> tuple[Floats, Floats]:
        """What the fit leaves of each row, times the roots of the weights, and its tolerance in 2-norm."""
        _, residuals, is_known = self._solved(series)
        tolerances = 4 * self.first.margin * self._condition * _norms(series * self._roots)
        return residuals, np.where(is_known, tolerances, np.inf)

    def noise_gain(self, form: ReferenceForm) -> tuple[Floats, Floats]:
        """The 2-norm of an output's weights on the physical samples, and how far out that may be."""
        weights = applied(self._left.mT, applied(self._right.mT, form.vector) / self._values)
        gains = _norms(weights[:, : self._roots.shape[1]] * self._roots) / float(self.first.count)
        errors = 4 * gains * self._condition * self.first.margin
        return np.where(self._can_tell, gains, 0), np.where(self._can_tell, errors, np.inf)


def _norms(rows: Floats) -> Floats:
    return np.asarray(np.sqrt(np.vecdot(rows, rows)))
