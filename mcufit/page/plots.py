"""The page's pictures, each an SVG in a data URL."""

import io
import warnings
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mcufit.exact.expression import parse
from mcufit.kernel import Kernel, Output, Trace, View
from mcufit.page.evidence import Report, Result
from mcufit.page.response import frequency_response
from mcufit.tables.column import Floats
from mcufit.tables.notes import counted

_DATA, _FIT, _RULE = "#1f5fa8", "#d9650d", "#8a94a0"
_LEFT_OUT = "#b3261e"
_STYLE = {
    "svg.fonttype": "none",  # the browser's fonts have every script
    "svg.hashsalt": "mcufit",  # the same bytes each time
    "text.parse_math": False,  # a $ in a unit is a $
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _RULE,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.xmargin": 0.02,
    "axes.formatter.limits": (-4, 6),
    "grid.color": "#e6e9ed",
    "lines.linewidth": 1.3,
    "legend.frameon": False,
    "savefig.dpi": 160,
}
_WIDTH = 10
_LEFT, _RIGHT = 0.095, 0.975
_FEW, _MANY = 64, 1500  # points: up to the first each is marked, and past the second they are drawn as pixels
_DEPTH_DB = 80
_LONGEST_LABEL = 40


@dataclass(frozen=True)
class Picture:
    title: str
    url: str
    caption: str = ""


@dataclass(frozen=True)
class Pictures:
    fits: list[Picture] = field(default_factory=list)
    results: list[Picture] = field(default_factory=list)
    weights: list[Picture] = field(default_factory=list)
    traces: list[Picture] = field(default_factory=list)


def draw(kernel: Kernel, report: Report) -> Pictures:
    # A letter that matplotlib's own font lacks is no reason to complain.
    with style.context(["default", _STYLE]), warnings.catch_warnings(action="ignore"):
        results = list(_results(kernel, report))
        return Pictures(
            list(map(_fit, report.views)), results, list(_weights(kernel)), list(map(_trace, report.traces))
        )


def _fit(view: View) -> Picture:
    across, measured, fitted = (
        np.array(v, float) for v in (view.across.values, view.measured.values, view.fitted)
    )
    shown, left_out = np.isfinite(measured) & np.isfinite(fitted), list(view.left_out)
    shown[left_out], marks = False, (across[left_out], measured[left_out])
    order = np.argsort(across[shown], kind="stable")
    across, measured, fitted = (values[shown][order] for values in (across, measured, fitted))
    figure, caption = _figure(3.9 if len(across) else 2.8), ""
    if len(across):
        upper, lower = figure.subplots(2, sharex=True, height_ratios=(5, 2), gridspec_kw={"hspace": 0.14})
        residuals = measured - fitted
        _points(upper, across, measured, "data")
        _points(lower, across, residuals)
        lower.axhline(0, color=_FIT, linewidth=1)
        lower.set_ylabel("residual")
        sizes = np.hypot.reduce(residuals) / np.sqrt(len(residuals)), np.abs(residuals).max()
        rms, largest = (f"{abs(size):.4g} {view.measured.unit}".strip() for size in sizes)
        caption = f"Residual: {rms} RMS, {largest} at most."
        if left_out:
            _mark_left_out(upper, *marks)
            caption += f" The fit and these figures leave out {counted(len(left_out), 'sample')}."
    else:
        upper = lower = figure.subplots()
    upper.plot(
        *(np.array(view.curve).T if view.curve else (across, fitted)),
        color=_FIT,
        label="fit",
        linewidth=1.3 if view.curve or len(across) <= _MANY else 0.6,
    )
    upper.set_ylabel(_label(view.measured.name, view.measured.unit))
    upper.legend(
        loc="lower right", bbox_to_anchor=(1, 0.97), ncols=3, borderaxespad=0, markerscale=1 + (len(across) > _FEW)
    )
    lower.set_xlabel(_label(view.across.name, view.across.unit))
    figure.align_ylabels()
    return Picture(view.title, _url(figure), caption)


def _mark_left_out(axes: Axes, across: Floats, measured: Floats) -> None:
    """A sample that is no reading has only its line."""
    for number, place in enumerate(across):
        axes.axvline(place, color=_LEFT_OUT, linewidth=0.8, linestyle=":", label="" if number else "left out")
    axes.plot(across, measured, "x", color=_LEFT_OUT)


def _results(kernel: Kernel, report: Report) -> Iterator[Picture]:
    """An output that needs a parameter which was not given would show only the check's made-up values."""
    made_up = set(report.made_up)
    for index, output in enumerate(kernel.outputs):
        if made_up & parse(output.expression).names:
            made_up.add(output.name)
        elif any(report.results):
            yield _result(output, index, report.results)


def _result(output: Output, index: int, results: Sequence[Result]) -> Picture:
    fields = np.array([np.nan if r is None or r[index] == output.none else r[index] for r in results], float)
    values, numbers = fields * float(output.scale), np.arange(1, len(results) + 1)
    figure = _figure(1.9)
    axes = figure.subplots()
    # A result between two gaps has no line to either side.
    present = np.pad(np.isfinite(values), 1)
    marked = present[1:-1] & (len(values) <= _FEW or ~(present[:-2] | present[2:]))
    axes.plot(numbers, values, color=_DATA, linewidth=1, rasterized=len(values) > 10 * _MANY)
    _points(axes, numbers[marked], values[marked])
    axes.set(xlabel="result number", ylabel=_label("", output.unit))
    absent = len(values) - int(present.sum())
    return Picture(output.name, _url(figure), f"{absent:,} of {len(values):,} have no value." if absent else "")


def _trace(trace: Trace) -> Picture:
    rows, values, figure = np.array(trace.rows), np.array(trace.values), _figure(1.9)
    axes, is_known = figure.subplots(), np.isfinite(values)
    if len(rows) <= _FEW:
        _points(axes, rows, values)
    axes.plot(rows, values, color=_DATA, linewidth=1)
    caption = f"Median {np.median(values[is_known]):.3g} {trace.unit}".rstrip() if is_known.any() else "No values"
    if trace.limit:
        axes.axhline(trace.limit, color=_FIT, linewidth=1)
        caption += f"; the line is the limit of {trace.limit:.4g} {trace.unit}".rstrip()
    axes.set(xlabel="row", ylabel=_label("", trace.unit))
    if len(decades := np.log10([each for each in (*values, trace.limit or 0) if each > 0])):
        axes.set(yscale="log", ylim=(10 ** np.floor(decades.min() - 0.01), 10 ** np.ceil(decades.max() + 0.01)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    return Picture(trace.title, _url(figure), f"{caption}.")


def _weights(kernel: Kernel) -> Iterator[Picture]:
    titled = {
        output.name if output.name == output.expression else f"{output.name} = {output.expression}": np.array(
            list(output.weights), float
        )
        / float(output.count)
        for output in kernel.outputs
        if output.weights
    }
    titled |= {
        f"{name}, inside the non-linear outputs": np.array(row, float)
        for name, row in kernel.inner_weights().items()
    }
    if not titled:
        return
    times, unit = np.array(kernel.times, float), kernel.time_unit
    rows = np.array(list(titled.values()))
    response = frequency_response(kernel.times, rows) if kernel.times[-1] > kernel.times[0] else None
    for index, (title, weights) in enumerate(zip(titled, rows, strict=True)):
        figure = _figure(2.5)
        left, right = figure.subplots(1, 2, gridspec_kw={"wspace": 0.2})
        left.axhline(0, color=_RULE, linewidth=0.8)
        if len(times) <= _FEW:
            left.vlines(times, 0, weights, color=_DATA, linewidth=1)
            _points(left, times, weights)
        else:
            left.plot(times, weights, color=_DATA)
        left.locator_params("x", nbins=6)
        left.set(xlabel=_label("t", unit), ylabel="weight")
        if response:
            _gain(right, response[0], response[1][index], span=float(kernel.times[-1] - kernel.times[0]))
            right.set_xlabel(_label("frequency", "Hz" if unit == "s" else f"cycles per {unit or 'unit of t'}"))
        else:
            right.remove()
        yield Picture(title, _url(figure))


def _gain(axes: Axes, frequencies: Floats, gains: Floats, span: float) -> None:
    decibels = 20 * np.log10(np.maximum(gains, gains.max() / 10 ** (_DEPTH_DB / 10)))
    if frequencies[-1] * span > _FEW / 2:  # so many lobes that the first would be lost
        axes.semilogx(frequencies[1:], decibels[1:], color=_DATA, linewidth=0.9)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    else:
        axes.plot(frequencies, decibels, color=_DATA)
    axes.set(ylabel="gain (dB)", ylim=(max(decibels.min() - 5, decibels.max() - _DEPTH_DB), decibels.max() + 5))


def _points(axes: Axes, across: Any, up: Any, label: str = "") -> None:
    size = 3.5 if len(across) <= _FEW else 2.2 if len(across) <= _MANY else 1.2
    axes.plot(
        across,
        up,
        "o",
        markersize=size,
        markeredgewidth=0,
        color=_DATA,
        label=label,
        rasterized=len(across) > _MANY,
    )


def _label(name: str, unit: str) -> str:
    """XML has no way to write a control character."""
    text = "".join(c if c.isprintable() else " " for c in (f"{name} ({unit})" if name and unit else name or unit))
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def _figure(height: float) -> Figure:
    figure = Figure(figsize=(_WIDTH, height))
    figure.subplots_adjust(left=_LEFT, right=_RIGHT, bottom=0.45 / height, top=1 - 0.25 / height)
    return figure


def _url(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None, "Format": None, "Type": None})
    return f"data:image/svg+xml;base64,{b64encode(picture.getvalue()).decode()}"
