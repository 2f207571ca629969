"""A fit of a file's table, with what was found in it."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from mcufit.regression import findings
from mcufit.regression.result import Fit
from mcufit.regression.selection import Source
from mcufit.tables.body import counted, listed

MAX_LISTED = 1000


@dataclass(frozen=True, eq=False, repr=False)
class FileFit(Fit):
    """What `mcufit.fit_file` returns."""

    source: Source

    @cached_property
    def outliers(self) -> dict[int, float]:
        """Each outlier's line in the file and its residual, worst first."""
        rows = findings.outliers(self)
        return dict(zip(self.source.lines[rows].tolist(), self.residuals[rows].tolist(), strict=True))

    @cached_property
    def markers(self) -> list[findings.Marker]:
        """Values that were fitted as readings, but probably stand for none."""
        columns = {self.problem.target_name: self.problem.target, **self.problem.inputs}
        return [marker for name, column in columns.items() for marker in findings.likely_markers(name, column)]

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What was left out, and what deserves a second look."""
        notes = list(self.source.notes)
        for marker in self.markers:
            value = f"{float(marker.value):.15g}"
            notes.append(
                f"{value} in '{marker.column}' looks like a marker of no reading, and was fitted as a value "
                f"({listed(self.source.lines[marker.rows])}). To leave it out, add --missing {value}"
            )
        if self.outliers:
            worst = [f"{line} ({residual:+.3g})" for line, residual in self.outliers.items()]
            notes.append(f"{counted(len(worst), 'outlier')}, kept in the fit. Worst first: {listed(worst)}.")
        if dependent := findings.nearly_dependent(self):
            notes.append(
                f"The {listed(dependent, 'input')} can almost be computed from the others, which makes the "
                "coefficients unreliable. Leave one out, or set --ridge."
            )
        if self.solution.standard_errors is None:
            notes.append("With no more rows than terms, nothing measures the noise: there are no standard errors.")
        return tuple(notes)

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
