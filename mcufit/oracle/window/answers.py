"""What a kernel says of whole windows, however they reached it: bit for bit, and by numpy."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from math import isnan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcufit.batch import Expectations, readings
from mcufit.fits.window.fitted import Fitted
from mcufit.fits.window.nonlinear.quantities import NONE, Given
from mcufit.kernel import Expectation, Expected, Reply, Status
from mcufit.oracle.expressions.reference import expected_columns
from mcufit.oracle.expressions.twin import ExpressionTwin
from mcufit.oracle.window.nonlinear import ExpectedColumn, Solved, column_of
from mcufit.oracle.window.reference import ReferenceForm, WindowReference
from mcufit.oracle.window.vectors import Windows

Parameters = NDArray[np.int64]
"""For each window, a row with a count for each parameter."""

_OK, _BAD_SAMPLE, _OVERFLOW = (frozenset([s]) for s in (Status.OK, Status.BAD_SAMPLE, Status.OVERFLOW))


def _sums_of_squares(windows: Windows, dropped: int) -> list[int]:
    """Exact: a count's square fits 64 bits, and the halves of the squares are summed apart."""
    squares = np.abs(windows).astype(np.uint64) ** 2 >> dropped
    highs, lows = (half.sum(axis=1).tolist() for half in (squares >> 32, squares & 0xFFFFFFFF))
    return [(high << 32) + low for high, low in zip(highs, lows, strict=True)]


def _stored(known: Mapping[str, int | None], key: str) -> int:
    return NONE if (value := known[key]) is None else value


class Answers:
    def __init__(self, fitted: Fitted) -> None:
        self._fitted = fitted
        # Sums wrap in 64 bits, and the plan proves that each ends inside them.
        self._basis = np.array([total.weights for total in fitted.plan.sums], np.int64).T
        linears = {linear.name: linear for linear in fitted.plan.linears}
        spans = {name: each.span(linears[name]) for name, each in fitted.linear_outputs.items()}
        spans |= {field.output.name: field.span for field in fitted.nonlinear.fields}
        self._twin = ExpressionTwin(fitted.computed.calculation) if fitted.computed else None
        spans |= {output.name: output.limits for output in fitted.outputs if output.name not in spans}
        self._limits = [output.limits for output in fitted.outputs]
        self._narrow = [
            spans[output.name][0] < low or spans[output.name][1] > high
            for output, (low, high) in zip(fitted.outputs, self._limits, strict=True)
        ]

    @cached_property
    def reference(self) -> WindowReference:
        return WindowReference(self._fitted.design, self._fitted.plan.signal)

    @cached_property
    def _forms(self) -> dict[str, ReferenceForm]:
        fitted = self._fitted
        return {name: self.reference.form(each, fitted.parameters) for name, each in fitted.expressions.items()}

    def screen(self, windows: Windows, parameters: Parameters) -> Expectations:
        """numpy's answers as arrays, for the windows that can have only one status."""
        valid = self._valid(windows, parameters)
        values, tolerances, may_be_none, may_overflow, must_overflow = self._expected(windows, parameters)
        statuses = np.where(valid, np.where(must_overflow, Status.OVERFLOW, Status.OK), Status.BAD_SAMPLE)
        places = np.flatnonzero(~valid | must_overflow | ~may_overflow)
        fitted, fields = self._fitted, None
        if fitted.is_linear:
            kept = statuses[places, None] == Status.OK  # or the integers may not fit
            fields = np.where(kept, np.column_stack(list(self._linears(windows).values()))[places], 0)
            fields = fields.astype(np.int64)
        return Expectations(
            0, places, statuses[places], values[places], tolerances[places], may_be_none[places], fields
        )

    def _linears(self, windows: Windows) -> dict[str, NDArray[np.object_]]:
        plan = self._fitted.plan
        products = (windows @ self._basis).astype(object)
        sums = {
            total.name: (products[:, k] + total.start) >> total.dropped << total.dropped
            for k, total in enumerate(plan.sums)
        }
        return {
            linear.name: (
                sum((factor * sums[total.name] for factor, total in linear.products), linear.constant)
                + 0 * products[:, 0]
            )
            >> linear.shift
            for linear in plan.linears
        }

    def replies(self, windows: Windows, parameters: Parameters) -> Iterator[Reply]:
        """The plan's integers."""
        plan, nonlinear, linears = self._fitted.plan, self._fitted.nonlinear, self._linears(windows)
        variance = nonlinear.variance
        squares = _sums_of_squares(windows, variance.dropped) if variance else []
        for k, (valid, *values) in enumerate(
            zip(self._valid(windows, parameters), *linears.values(), strict=True)
        ):
            if not valid:
                yield Reply(Status.BAD_SAMPLE)
                continue
            if not self._fitted.is_linear:
                known = dict(zip(linears, values, strict=True))
                given = dict(zip(self._fitted.parameters, parameters[k].tolist(), strict=True))
                spread = variance.value(known[variance.total.name], squares[k], plan.length) if variance else 0
                for field in nonlinear.fields:
                    inputs = [known[linear.name] for linear in field.inputs]
                    raw = field.quantity.raw(Given(inputs, spread, given), field.setting)
                    known[field.output.name] = None if raw == NONE else field.scaling(raw)
                for name, each in self._fitted.linear_outputs.items():
                    known[name] += sum(scaling(given[key]) for key, scaling in each.scalings.items())
                if self._twin:
                    known |= self._twin.fields(partial(_stored, known), given)
                values = [known[output.name] for output in self._fitted.outputs]
            yield self._narrowed(values)

    def _narrowed(self, values: Sequence[int | None]) -> Reply:
        fields = []
        for value, (low, high) in zip(values, self._limits, strict=True):
            if value is not None and not low <= value <= high:
                return Reply(Status.OVERFLOW)
            fields.append(high + 1 if value is None else value)
        return Reply(Status.OK, tuple(fields))

    def _expected(self, windows: Windows, parameters: Parameters) -> tuple[NDArray[Any], ...]:
        """Each output's value, tolerance and whether it may be NONE; then if a call may and must overflow."""
        outputs = self._fitted.outputs
        with np.errstate(all="ignore"):
            columns = self._columns(windows, parameters)
        values, tolerances, may_be_none = map(np.column_stack, zip(*columns, strict=True))
        low, high = (np.array(self._limits, float) * [[float(output.scale)] for output in outputs]).T
        room = np.minimum(values - low, high - values)
        doubt = tolerances + [float(output.max_error) for output in outputs]
        # An angle near a half turn may come out on either side.
        wraps = [output.modulus is not None for output in outputs]
        may_overflow = (((room < doubt) | wraps) & self._narrow).any(axis=1)
        must_overflow = ((room < -doubt) & ~may_be_none & ~np.array(wraps)).any(axis=1)
        return values, tolerances, may_be_none, may_overflow, must_overflow

    def expectations(self, windows: Windows, parameters: Parameters) -> Iterator[Expectation]:
        """numpy's answers."""
        values, tolerances, may_be_none, may_overflow, must_overflow = self._expected(windows, parameters)
        for k, valid in enumerate(self._valid(windows, parameters)):
            if not valid:
                yield Expectation(_BAD_SAMPLE)
            elif must_overflow[k]:
                yield Expectation(_OVERFLOW)
            else:
                numbers = (None if isnan(value) else value for value in values[k].tolist())
                expected = list(map(Expected, numbers, tolerances[k].tolist(), may_be_none[k].tolist()))
                yield Expectation(_OK | _OVERFLOW if may_overflow[k] else _OK, expected)

    def _columns(self, windows: Windows, parameters: Parameters) -> list[ExpectedColumn]:
        fitted, solved = self._fitted, Solved(self.reference, windows, parameters)
        columns = {
            name: ExpectedColumn(*solved.linear(form), np.zeros(len(windows), bool))
            for name, form in self._forms.items()
        }
        columns |= {field.output.name: column_of(field, solved, fitted) for field in fitted.nonlinear.fields}
        if fitted.computed:
            counts = dict(zip(fitted.parameters, parameters.T, strict=True))
            found = expected_columns(fitted.computed, lambda leaf: columns[leaf.key], fitted.parameters, counts)
            columns |= {name: ExpectedColumn(*np.broadcast_arrays(*each)) for name, each in found.items()}
        return [columns[output.name].where_finite(solved.uncertainty) for output in fitted.outputs]

    def _valid(self, windows: Windows, parameters: Parameters) -> NDArray[np.bool_]:
        valid = np.asarray(readings(windows, self._fitted.plan.signal).all(axis=1))
        for channel, counts in zip(self._fitted.parameters.values(), parameters.T, strict=True):
            valid &= readings(counts, channel)
        return valid
