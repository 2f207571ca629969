"""An online fit on a recording, as a report draws it. The bit-exact model makes every prediction."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from mcufit.batch import Integers
from mcufit.fits.online.plan import OnlinePlan, make_plan
from mcufit.kernel import Axis, Call, Counts, Status, View, signal_channels
from mcufit.oracle.online.arguments import push_arguments
from mcufit.oracle.online.columns import Columns
from mcufit.oracle.online.pushed import are_readings
from mcufit.oracle.online.twin import Twin
from mcufit.spec.document import Spec

_MOST_PREDICTIONS = 2000
_CURVE_STEPS = 200
_FAR = 1 << 62  # past every range

Point = tuple[int, Sequence[float], Sequence[float]]
"""A row's index, each signal's value, and what was predicted for each."""


def views_of(spec: Spec, counts: Counts | None) -> list[View]:
    """The last fit beside its rows, and what the fits before it predicted for samples that they had not seen."""
    if counts is None:
        return []
    run = _Replay(spec, counts)
    forecasts, title = run.push_all()
    views = run.by_row(title, forecasts) if forecasts else []
    if run.solve() and (points := run.last_fit()):
        title = f"The last fit, beside rows {points[0][0] + 1:,} to {points[-1][0] + 1:,}"
        views[:0] = run.by_input(title, points) or run.by_row(title, points)
    return views


def _rows(plan: OnlinePlan, counts: Counts) -> Integers:
    """Inputs, then samples. Unlike the C, the model can always be told of a gap, by a count past the range."""
    channels = {**plan.spec.inputs, **signal_channels(plan.spec.measured_signals)}
    columns = {key: np.nan_to_num(np.asarray(counts[key], float), nan=e.high + 1) for key, e in channels.items()}
    if clock := plan.basis.clock:
        # A row with no stamp must not move the clock. It keeps the last one, and loses another reading.
        has_stamp = ~np.isnan(np.asarray(counts[clock.field], float))
        latest = np.maximum.accumulate(np.where(has_stamp, np.arange(len(has_stamp)), has_stamp.argmax()))
        columns[clock.field], other = columns[clock.field][latest], [k for k in channels if k != clock.field][-1]
        spoiled = np.flatnonzero(~has_stamp) + plan.window.lead
        columns[other][spoiled[spoiled < len(has_stamp)]] = channels[other].high + 1
    return np.column_stack(list(columns.values())).clip(-_FAR, _FAR).astype(np.int64)


class _Replay:
    def __init__(self, spec: Spec, counts: Counts) -> None:
        # The spec's own outputs need not include the predictions, which are the default. Every fit is drawn.
        inputs = {name: each.model_copy(update={"min_spread": None}) for name, each in spec.inputs.items()}
        self._plan = plan = make_plan(spec.model_copy(update={"outputs": {}, "parameters": {}, "inputs": inputs}))
        self._twin, self._window, self._memory = Twin(plan), plan.window, plan.memory
        self._rows, width = _rows(plan, counts), len(spec.inputs)
        self._inputs, self._samples, table = self._rows[:, :width], self._rows[:, width:], self._rows.astype(float)
        with np.errstate(all="ignore"):
            signals = Columns(plan).signals(table[:, :width], table[:, width:])
        self._measured = np.array(list(signals.values()), float).T
        self._is_measured = are_readings(table[:, width:], spec.measured_signals.values())
        if len(signals) > len(spec.measured_signals):
            self._is_measured &= are_readings(table[:, :width], spec.inputs.values())
        self._taken = 0

    def solve(self) -> bool:
        return self._twin.call(Call("solve")).status == Status.OK

    def push_all(self) -> tuple[list[Point], str]:
        """Returns the forecasts made on the way, and their title. A fit that fills up is not asked for any."""
        lead, points = self._window.lead, []
        length = len(self._rows)
        stride = ceil(length / _MOST_PREDICTIONS)
        for index in () if self._window.total else range(0, length - max(lead, 1), stride):
            self._push_until(index + 1)
            if self.solve():
                points += self._points([index + max(lead, 1)])
        self._push_until(length)
        every = f", for one row in {stride:,}" if stride > 1 else ""
        return (
            points,
            f"Each sample beside what was predicted {max(lead, 1)} push{'es' * (lead > 1)} before it{every}",
        )

    def _push_until(self, end: int) -> None:
        """Or until the fit is full. A window's sums are exact, so rows that would leave it are skipped."""
        if self._window.samples and not self._plan.basis.clock:
            self._taken = max(self._taken, end - self._window.samples - self._window.lead)
        for inputs, samples in zip(self._inputs[self._taken : end], self._samples[self._taken : end], strict=True):
            arguments = push_arguments(self._plan.spec, tuple(inputs.tolist()), tuple(samples.tolist()))
            if self._twin.call(Call("push", arguments)).status == Status.FULL:
                return
            self._taken += 1

    def last_fit(self) -> list[Point]:
        rows = range(max(self._window.lead, self._taken - self._memory), self._taken)
        return self._points(rows[:: max(1, ceil(len(rows) / _MOST_PREDICTIONS))])

    def by_row(self, title: str, points: Sequence[Point]) -> list[View]:
        return self._views(title, Axis("row", "", [row + 1 for row, *_ in points]), points)

    def by_input(self, title: str, points: Sequence[Point]) -> list[View]:
        """Empty unless the fit has one input to be drawn against."""
        basis = self._plan.basis
        if len(basis.regressors) != 1 or basis.clock:
            return []
        (only,) = basis.regressors
        place, channel = basis.inputs.index(only), only.channel
        counts = [int(self._inputs[row - self._window.lead, place]) for row, *_ in points]
        low, high = min(counts), max(counts)
        grid = dict.fromkeys(low + (high - low) * step // _CURVE_STEPS for step in range(_CURVE_STEPS + 1))
        curve = [
            (float(channel.offset + channel.scale * count), values)
            for count in grid
            if (values := self._predict((count,) * len(basis.inputs)))
        ]
        across = Axis(
            only.field, channel.unit, [float(channel.offset + channel.scale * count) for count in counts]
        )
        return self._views(title, across, points, curve)

    def _views(
        self,
        title: str,
        across: Axis,
        points: Sequence[Point],
        curve: Sequence[tuple[float, Sequence[float]]] = (),
    ) -> list[View]:
        """One for each signal."""
        return [
            View(
                title,
                across,
                Axis(
                    name or (signal.value.text if signal.value else "signal"),
                    signal.unit,
                    [p[1][k] for p in points],
                ),
                [fitted[k] for *_, fitted in points],
                [(at, values[k]) for at, values in curve],
            )
            for k, (name, signal) in enumerate(self._plan.spec.all_signals.items())
        ]

    def _points(self, rows: Sequence[int]) -> list[Point]:
        predicted = ((row, self._predict(self._inputs[row - self._window.lead].tolist())) for row in rows)
        return [
            (row, self._measured[row].tolist(), values)
            for row, values in predicted
            if values and self._is_measured[row]
        ]

    def _predict(self, inputs: Sequence[int]) -> list[float]:
        """Empty where there is no answer."""
        reply = self._twin.call(Call("predict", (inputs,) if inputs else ()))
        return [
            float(field * output.scale) for field, output in zip(reply.values, self._plan.outputs, strict=False)
        ]
