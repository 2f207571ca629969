"""A picture of the points, the fit and the residuals."""

import io
import warnings
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mcufit.errors import McufitError, install_extra
from mcufit.regression.file_fit import FileFit
from mcufit.tables.column import Column, Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = ("png", "svg", "pdf")
_CURVE_STEPS = 500
_GRID = 600  # points that share a cell of this grid would be drawn on top of each other
_DENSE = 2000


def plot_format(path: Path) -> str:
    if (suffix := path.suffix.lower().lstrip(".")) not in FORMATS:
        raise McufitError("a plot cannot be saved under this name", "End it in .png, .svg or .pdf.", file=path)
    return suffix


def plot_bytes(fit: FileFit, path: Path) -> bytes:
    """Against the input if there is one, and otherwise against the fitted value."""
    try:
        from matplotlib import rc_context
        from matplotlib.figure import Figure
    except ImportError:
        raise McufitError("plotting needs matplotlib", install_extra("plot")) from None

    target = fit.problem.target_name
    measured = fit.problem.target.floats()
    if len(fit.problem.inputs) == 1:
        ((label, column),) = fit.problem.inputs.items()
        low, high = column.extremes
        grid = Column.of_fractions(
            [low + (high - low) * Fraction(i, _CURVE_STEPS) for i in range(_CURVE_STEPS + 1)]
        )
        across, line = column.floats(), (grid.floats(), fit.curve.at([grid]))
    else:
        label, across = f"fitted {target}", measured - fit.residuals
        line = (np.array([across.min(), across.max()]),) * 2
    is_outlier = np.isin(fit.source.lines, list(fit.outliers))

    # A $ in a column's name is not mathematics, and a letter that the font lacks is no reason to complain.
    with rc_context({"text.parse_math": False}), warnings.catch_warnings(action="ignore"):
        figure = Figure(figsize=(8, 6), dpi=120, layout="constrained")
        upper, lower = figure.subplots(2, sharex=True, height_ratios=(5, 2))
        for axes, values in ((upper, measured), (lower, fit.residuals)):
            _scatter(axes, across[~is_outlier], values[~is_outlier], "data", "tab:blue", fit.rows)
            _scatter(axes, across[is_outlier], values[is_outlier], "outliers", "tab:red", fit.rows)
            axes.grid(alpha=0.3)
        upper.plot(*line, color="tab:orange", linewidth=1.5, label="fit")
        upper.legend(markerscale=2 if fit.rows > _DENSE else 1, loc=_free_corner(line[1]))
        summary = f"{fit.rows:,} rows, R² = {fit.r_squared:.6g}, residual RMS {fit.residual_rms:.4g}"
        upper.set(ylabel=target, title=f"{fit.source.path.name}\n{summary}")
        lower.axhline(0, color="tab:orange", linewidth=1)
        lower.set(xlabel=label, ylabel="residual")
        picture = io.BytesIO()
        figure.savefig(picture, format=plot_format(path))
    return picture.getvalue()


def _free_corner(curve: Floats) -> str:
    return "upper left" if curve[-1] > curve[0] else "upper right"


def _scatter(axes: "Axes", across: Floats, up: Floats, label: str, colour: str, rows: int) -> None:
    if not len(across):
        return
    dense = rows > _DENSE
    if dense:
        column, row = (
            np.rint((v - v.min()) / (np.ptp(v) or 1) * (_GRID - 1)).astype(np.intp) for v in (across, up)
        )
        chosen = np.full((_GRID, _GRID), -1)
        chosen[column, row] = np.arange(len(across))
        across, up = across[chosen[chosen >= 0]], up[chosen[chosen >= 0]]
    axes.plot(across, up, "o", markersize=1.5 if dense else 4, color=colour, label=label, rasterized=dense)
