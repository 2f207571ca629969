"""An online fit on a recording, as a report draws it. The bit-exact model makes every prediction."""

from collections.abc import Sequence
from math import ceil, isnan

import numpy as np
from numpy.typing import ArrayLike

from mcufit.fits.online.plan import OnlinePlan, make_plan
from mcufit.kernel import SIGNAL, Axis, Call, Counts, Status, View
from mcufit.oracle.online.twin import Twin
from mcufit.spec.document import Spec

_MOST_PREDICTIONS = 2000
_CURVE_STEPS = 200

Point = tuple[int, float, float]
"""A row's index, its sample's value, and what was predicted for it."""


def views_of(spec: Spec, counts: Counts | None) -> list[View]:
    """The last fit beside its rows, and what the fits before it predicted for samples that they had not seen."""
    if counts is None:
        return []
    run = _Replay(spec, counts)
    forecasts, title = run.push_all()
    views = [run.by_row(title, forecasts)] if forecasts else []
    if run.solve() and (points := run.last_fit()):
        title = f"The last fit, beside rows {points[0][0] + 1:,} to {points[-1][0] + 1:,}"
        has_axis = len(spec.inputs) == 1 and not any(each.clock for each in spec.inputs.values())
        views.insert(0, (run.by_input if has_axis else run.by_row)(title, points))
    return views


def _listed(counts: ArrayLike) -> list[int | None]:
    return [None if isnan(count) else int(count) for count in np.asarray(counts, float).tolist()]


def _pushes(plan: OnlinePlan, counts: Counts) -> list[Call]:
    """One for each row. Unlike the C, the model can always be told of a gap, by a count past the range."""
    gap, columns = plan.basis.signal.channel.high + 1, []
    samples = [gap if count is None else count for count in _listed(counts[SIGNAL])]
    for each in plan.basis.inputs:
        readings = _listed(counts[each.field])
        if not each.span:
            columns.append([each.channel.high + 1 if count is None else count for count in readings])
            continue
        # A row with no stamp must not move the clock. It keeps the last one, and loses its sample.
        stamp, stamps = next(count for count in readings if count is not None), []
        for row, count in enumerate(readings, plan.window.lead):
            if count is not None:
                stamp = count
            elif row < len(samples):
                samples[row] = gap
            stamps.append(stamp)
        columns.append(stamps)
    rows = zip(*columns, samples, strict=True)
    return [Call("push", (row[:-1], row[-1]) if columns else row) for row in rows]


class _Replay:
    def __init__(self, spec: Spec, counts: Counts) -> None:
        # The spec's own outputs need not include the prediction, which is the default.
        plan = make_plan(spec.model_copy(update={"outputs": {}, "parameters": {}}))
        self._inputs, self._window, self._signal = spec.inputs, plan.window, plan.basis.signal.channel
        self._twin, self._scale = Twin(plan), plan.fields[0].output.scale
        self._pushes, self._memory = _pushes(plan, counts), plan.memory
        self._taken = 0

    def solve(self) -> bool:
        return self._twin.call(Call("solve")).status == Status.OK

    def push_all(self) -> tuple[list[Point], str]:
        """Returns the forecasts made on the way, and their title. A fit that fills up is not asked for any."""
        lead, points = self._window.lead, []
        stride = ceil(len(self._pushes) / _MOST_PREDICTIONS)
        for index, push in enumerate(self._pushes):
            if self._twin.call(push).status == Status.FULL:
                break
            self._taken, row = index + 1, index + max(lead, 1)
            if not self._window.total and index % stride == 0 and row < len(self._pushes) and self.solve():
                points += self._points([row])
        every = f", for one row in {stride:,}" if stride > 1 else ""
        return (
            points,
            f"Each sample beside what was predicted {max(lead, 1)} push{'es' * (lead > 1)} before it{every}",
        )

    def last_fit(self) -> list[Point]:
        rows = range(max(self._window.lead, self._taken - self._memory), self._taken)
        return self._points(rows[:: max(1, ceil(len(rows) / _MOST_PREDICTIONS))])

    def by_row(self, title: str, points: Sequence[Point]) -> View:
        rows, measured, fitted = zip(*points, strict=True)
        return View(
            title, Axis("row", "", [row + 1 for row in rows]), Axis("signal", self._signal.unit, measured), fitted
        )

    def by_input(self, title: str, points: Sequence[Point]) -> View:
        ((name, channel),) = self._inputs.items()
        rows, measured, fitted = zip(*points, strict=True)
        counts = [self._pushes[row - self._window.lead].arguments[0][0] for row in rows]
        low, high = min(counts), max(counts)
        grid = dict.fromkeys(low + (high - low) * step // _CURVE_STEPS for step in range(_CURVE_STEPS + 1))
        curve = [
            (float(channel.offset + channel.scale * count), value)
            for count in grid
            if (value := self._predict(((count,),))) is not None
        ]
        across = Axis(name, channel.unit, [float(channel.offset + channel.scale * count) for count in counts])
        return View(title, across, Axis("signal", self._signal.unit, measured), fitted, curve)

    def _points(self, rows: Sequence[int]) -> list[Point]:
        points = []
        for row in rows:
            sample = self._pushes[row].arguments[-1]
            value = self._predict(self._pushes[row - self._window.lead].arguments[:-1])
            if value is not None and self._signal.accepts(sample):
                points.append((row, float(self._signal.offset + self._signal.scale * sample), value))
        return points

    def _predict(self, arguments: tuple[Sequence[int], ...]) -> float | None:
        reply = self._twin.call(Call("predict", arguments))
        return float(reply.values[0] * self._scale) if reply.status == Status.OK else None
