"""A fit of a file's table, with what was found in it."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebval

from mcufit.regression.findings import Findings, Marker, Sweep, basis_of, places_between
from mcufit.regression.result import Fit
from mcufit.regression.selection import DataSource
from mcufit.regression.solution import to_float

MAX_LISTED = 1000


@dataclass(frozen=True, eq=False, repr=False)
class FileFit(Fit):
    """What `mcufit.fit_file` returns."""

    source: DataSource

    @cached_property
    def _findings(self) -> Findings:
        problem = self.problem
        return Findings(
            self.solution,
            self.source.lines,
            {problem.target_name: problem.target, **problem.inputs},
            problem.target.floats(),
            self.residuals,
            lambda: basis_of(self),
            terms_are_inputs=len(problem.inputs) > 1,
            between=self._between_rows,
            in_spec=False,
        )

    def _between_rows(self) -> Sweep | None:
        if self.problem.highest_power < 2:
            return None
        ((name, column),), (span,), (series,) = self.problem.inputs.items(), self.curve.spans, self.curve.series
        places = places_between(span.normalised(column))
        values = chebval(places, series) + to_float(self.curve.level)
        return Sweep({name: float(span.centre) + float(span.radius) * places}, np.asarray(values))

    @property
    def outliers(self) -> dict[int, float]:
        """Each outlier's line in the file and its residual, worst first."""
        return self._findings.outliers

    @property
    def markers(self) -> list[Marker]:
        """Values that were fitted as readings, but probably stand for none."""
        return self._findings.markers

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What was left out, and what deserves a second look."""
        return *self.source.notes, *self._findings.notes

    def as_json(self) -> dict[str, Any]:
        solution = self.solution
        errors = solution.standard_errors or [None] * len(self.terms)
        return {
            "target": self.problem.target_name,
            "inputs": list(self.problem.inputs),
            "equation": self.equation,
            "coefficients": dict(zip(self.terms, self.coefficients.tolist(), strict=True)),
            "standard_errors": dict(zip(self.terms, errors, strict=True)),
            "rows": self.rows,
            "rows_left_out": len(self.source.left_out),
            "r_squared": solution.r_squared,
            "residual_rms": solution.residual_rms,
            "residual_deviation": solution.residual_deviation,
            "max_residual": float(abs(self.residuals).max()),
            "condition": asdict(self.condition),
            "outlier_count": len(self.outliers),
            "outliers": [{"line": line, "residual": r} for line, r in list(self.outliers.items())[:MAX_LISTED]],
            "likely_missing": [
                {"column": marker.column, "value": float(marker.value), "rows": len(marker.rows)}
                for marker in self.markers
            ],
            "notes": list(self.notes),
        }
