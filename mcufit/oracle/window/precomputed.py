"""The answers of a window whose weights are all known at build time."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import partial

import numpy as np
from numpy.typing import NDArray

from mcufit.exact.interval import Interval
from mcufit.fits.window.fitted import Fitted, FittedSignal
from mcufit.fits.window.forms import vocabulary_of
from mcufit.fits.window.nonlinear.calls import NonLinearCall
from mcufit.fits.window.nonlinear.plan import NonLinearField
from mcufit.fits.window.nonlinear.quantities import NONE, Arrival, Given
from mcufit.fits.window.plan import Linear
from mcufit.fits.window.skipping.plan import square_name, total_name
from mcufit.kernel import Reply, Status
from mcufit.oracle.expressions.twin import ExpressionTwin
from mcufit.oracle.window.answers import Answers
from mcufit.oracle.window.nonlinear import Definition, ExpectedColumn
from mcufit.oracle.window.vectors import Frames, Parameters, Windows
from mcufit.outputs.grammar import whole_node

Exact = NDArray[np.object_]
"""Python's integers, one for each window."""


def _sums_of_squares(windows: Windows, dropped: int) -> list[int]:
    """Exact: a count's square fits 64 bits, and the halves of the squares are summed apart."""
    squares = np.abs(windows).astype(np.uint64) ** 2 >> dropped
    highs, lows = (half.sum(axis=1).tolist() for half in (squares >> 32, squares & 0xFFFFFFFF))
    return [(high << 32) + low for high, low in zip(highs, lows, strict=True)]


def _stored(known: Mapping[str, int | None], key: str) -> int:
    return NONE if (value := known[key]) is None else value


def definition_of(field: NonLinearField) -> Definition:
    quantity, setting = field.quantity, field.setting
    near = (
        2 * max(1, quantity.tolerance(setting)) * quantity.needs[0].grid
        if isinstance(quantity, Arrival)
        else Fraction(0)
    )
    return Definition(whole_node(field.call.request), setting.floor, field.output.max_error, near)


class PrecomputedAnswers(Answers):
    def __init__(self, fitted: Fitted) -> None:
        self._fitted, vocabulary = fitted, vocabulary_of(fitted.design, fitted.signals)
        self._twin = ExpressionTwin(fitted.computed.calculation) if fitted.computed else None
        # Sums wrap in 64 bits, and the plan proves that each ends inside them.
        self._bases = {
            name: np.array([total.weights for total in own.plan.sums], np.int64).T
            for name, own in fitted.of.items()
        }
        spans: dict[str, Interval] = {}
        self._wanted: dict[str, Definition] = {}
        for signal, own in fitted.of.items():
            linears = {linear.name: linear for linear in own.plan.linears}
            spans |= {name: each.span(linears[name]) for name, each in own.linear_outputs.items()}
            spans |= {field.output.name: field.span for field in own.nonlinear.fields}
            nodes = {name: each.root for name, each in own.expressions.items()} | dict(own.likes)
            self._wanted |= {name: Definition(vocabulary.of_signal(signal, node)) for name, node in nodes.items()}
            self._wanted |= {field.output.name: definition_of(field) for field in own.nonlinear.fields}
        super().__init__(fitted, spans=spans)
        self.is_linear = not (fitted.computed or any(own.nonlinear.fields for own in fitted.of.values()))

    def linears(self, signal: str) -> Sequence[Linear]:
        return self._fitted.of[signal].plan.linears

    @property
    def arrivals(self) -> list[tuple[str, NonLinearCall]]:
        calls = ((name, field.call) for name, own in self._fitted.of.items() for field in own.nonlinear.fields)
        return [(name, call) for name, call in calls if call.function == "time_to"]

    def columns(self, frames: Frames, parameters: Parameters) -> list[ExpectedColumn]:
        found = self.definitions.columns(
            self._wanted, frames, parameters, self.kept(frames), self._fitted.computed
        )
        return [found[output.name] for output in self.fit.outputs]

    def fields(self, frames: Frames) -> Exact | None:
        if not self._fitted.is_linear:
            return None
        found = {name: values for own in self._mixed(frames).values() for name, values in own.items()}
        return np.column_stack([found[output.name] for output in self.fit.outputs])

    def _mixed(self, frames: Frames) -> dict[str, dict[str, Exact]]:
        """Each signal's linear quantities."""
        return {name: self._mixed_of(name, frames[:, :, place]) for place, name in enumerate(self._fitted.of)}

    def _mixed_of(self, signal: str, windows: Windows) -> dict[str, Exact]:
        plan = self._fitted.of[signal].plan
        products = (windows @ self._bases[signal]).astype(object)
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

    def replies(self, frames: Frames, parameters: Parameters) -> Iterator[Reply]:
        """The plan's integers."""
        is_valid = self.valid(frames, parameters)
        whole = self._whole_replies(frames[is_valid], parameters[is_valid], {})
        return (next(whole) if each else Reply(Status.BAD_SAMPLE) for each in is_valid)

    def _whole_replies(self, frames: Frames, parameters: Parameters, known: Mapping[str, int]) -> Iterator[Reply]:
        """Of valid windows. `known` has the leaves that are the same in all."""
        fitted, mixed = self._fitted, self._mixed(frames)
        samples = dict(zip(fitted.of, frames.transpose(2, 0, 1), strict=True))
        squares = {
            name: _sums_of_squares(samples[name], own.nonlinear.variance.dropped)
            for name, own in fitted.of.items()
            if own.nonlinear.variance
        }
        products = {
            key: (samples[each.names[0]] * samples[each.names[1]]).sum(axis=1).tolist()
            for key, each in fitted.covariances.items()
        }
        for k, counts in enumerate(parameters):
            linears = {name: {key: values[k] for key, values in own.items()} for name, own in mixed.items()}
            variances = {
                name: variance.value(linears[name][variance.total.name], squares[name][k], fitted.length)
                for name, own in fitted.of.items()
                if (variance := own.nonlinear.variance)
            }
            covariances = {
                key: each.value(
                    products[key][k], tuple(linears[name][fitted.of[name].total] for name in each.names)
                )
                for key, each in fitted.covariances.items()
            }
            yield self._reply(linears, variances, {**known, **covariances}, counts)

    def _reply(
        self,
        linears: Mapping[str, Mapping[str, int]],
        variances: Mapping[str, int],
        others: Mapping[str, int],
        parameters: Parameters,
    ) -> Reply:
        """The first two are by signal. Mean squares that are among the `others` need no variance."""
        fitted, known = self._fitted, dict[str, int | None](others)
        given = dict(zip(fitted.parameters, parameters.tolist(), strict=True))
        for name, own in fitted.of.items():
            known |= self._of_signal(own, linears[name], Given((), variances.get(name, 0), given), others)
        if self._twin:
            known |= self._twin.fields(partial(_stored, known), given)
        return self.narrowed([known[output.name] for output in fitted.outputs])

    @staticmethod
    def _of_signal(
        own: FittedSignal, linears: Mapping[str, int], shared: Given, moments: Mapping[str, int]
    ) -> dict[str, int | None]:
        known: dict[str, int | None] = dict(linears)
        for field in own.nonlinear.fields:
            kept = [
                moments[key]
                for key in (square_name(field.output.name), total_name(field.output.name))
                if key in moments
            ]
            inputs = [] if kept else [linears[each.name] for each in field.inputs]
            raw = field.quantity.raw(shared._replace(inputs=inputs, kept=kept), field.setting)
            known[field.output.name] = None if raw == NONE else field.scaling(raw)
        for name, each in own.linear_outputs.items():
            known[name] = linears[name] + sum(
                scaling(shared.parameters[key]) for key, scaling in each.scalings.items()
            )
        return known
