"""What numpy says of the outputs of one fit, at one point."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from mcufit.exact.expression import Apply, Node, bare, dotted, evaluate, owners_of, walk
from mcufit.fits.online.fields import Statistic
from mcufit.fits.online.plan import OnlinePlan
from mcufit.fits.online.precision import FLAT
from mcufit.fits.online.trust import StderrLimit
from mcufit.kernel import Expectation, Expected, Output, Status
from mcufit.oracle.online.arguments import CountRow
from mcufit.oracle.online.columns import LONGS, Columns, physical
from mcufit.oracle.online.expressions import expected_outputs, expected_statistic, quantity_requests
from mcufit.oracle.online.refit import EPSILON, LONG, LONG_EPSILON, Array, Refit
from mcufit.outputs.grammar import VARIANCE
from mcufit.spec.model import OutputRequest

Model = Mapping[str, Refit]
"""Each signal's fit."""


class OutputReference:
    def __init__(self, plan: OnlinePlan) -> None:
        self._plan, self._spec, self._window, self._columns = plan, plan.spec, plan.window, Columns(plan)
        self._terms = plan.basis.terms[plan.spec.model.intercept :]
        self._forms: dict[str, Array] = {}

    def expected(self, fits: Model, point: CountRow, counts: Mapping[str, int]) -> Expectation:
        """A clock in `point` is measured from the newest row. `counts` are the inputs' and the parameters'."""
        known = {name: (physical(channel, counts[name]), 0.0) for name, channel in self._plan.given.items()}
        for name, fit in fits.items():
            known |= self._quantities(name, fit, point)
        statuses, values = {Status.OK}, []
        known |= {str(call): fits[signal_of(call)].at(self._terms_at(call, known)) for call in self.fit_calls}
        for field in self._plan.fields:
            request = self._requests[field.output.name]
            signal = signal_of(request.value.root)
            if isinstance(field, Statistic):
                form = partial(self.form, request.value.root, known)
                values.append(expected_statistic(field, self._plan, signal, fits[signal], form))
                continue
            root, output = _calls_as_names(request.value.root), field.output
            calls = (node for node in walk(request.value.root) if isinstance(node, Apply))
            if call := next((node for node in calls if bare(node.function) == "time_to"), None):
                level = evaluate(call.arguments[0], LONGS, {name: value for name, (value, _) in known.items()})
                factor = evaluate(root, LONGS, {f"{call.function}()": LONG(1)})
                values.append(self._time_to(request, output, level, factor, known, statuses))
                continue
            value, error = _combined(root, request.value.names | {n for n in known if "(" in n}, known)
            values.append(Expected(value, error))
            if output.low < 0 and abs(value) + error + float(output.max_error) >= output.high:
                statuses.add(Status.OVERFLOW)
        if self._plan.computed:
            found = {field.output.name: value for field, value in zip(self._plan.fields, values, strict=True)}
            values = expected_outputs(self._plan, found, counts)
        return Expectation(frozenset(statuses), values)

    @cached_property
    def _requests(self) -> dict[str, OutputRequest]:
        return quantity_requests(self._plan)

    @cached_property
    def fit_calls(self) -> set[Apply]:
        nodes = (node for request in self._requests.values() for node in walk(request.value.root))
        return {node for node in nodes if isinstance(node, Apply) and bare(node.function) == "fit"}

    def limit_form(self, limit: StderrLimit) -> Array:
        if limit.name not in self._forms:
            self._forms[limit.name] = self.form(limit.node, dict.fromkeys(self._plan.given, (LONG(0), 0.0)))
        return self._forms[limit.name]

    def _terms_at(self, call: Apply, known: Mapping[str, tuple[Any, float]]) -> Array:
        point = evaluate(call.arguments[0], LONGS, {name: value for name, (value, _) in known.items()})
        return np.array(self._columns.terms_at(point), dtype=LONG)

    def form(self, node: Node, known: Mapping[str, tuple[Any, float]]) -> Array:
        """The weights of a linear expression, or of the one that a standard error is of.

        They are its values where one coefficient is 1, less that where all are 0.
        """
        node = node.arguments[0] if isinstance(node, Apply) and node.function == VARIANCE else node
        _, level, *units = np.eye(len(self._terms) + 2, dtype=LONG)
        slopes, level = np.array(units, dtype=LONG).reshape(-1, len(level)), level * self._spec.model.intercept
        own = {"intercept": level, "prediction": level}
        own |= {term.name: unit for term, unit in zip(self._terms, units, strict=True)}
        if self._plan.basis.axis:
            own["slope()"] = np.array(self._columns.rates(np.zeros(len(self._spec.inputs))), dtype=LONG) @ slopes
        names = {name: value for name, (value, _) in known.items()}
        names |= {dotted(signal, name): own[name] for signal in self._spec.all_signals for name in own}
        calls = (each for each in walk(node) if isinstance(each, Apply) and bare(each.function) == "fit")
        names |= {str(call): level + self._terms_at(call, known) @ slopes for call in calls}
        values = evaluate(_calls_as_names(node), LONGS, names)
        return values[1:] - values[0]

    def _quantities(self, signal: str, fit: Refit, point: CountRow) -> dict[str, tuple[Any, float]]:
        """Each thing of one signal that an output may name, with a bound on its error."""
        here = np.array([point], dtype=np.int64)
        known = {
            "prediction": fit.at(self._columns.terms(here)[0]),
            "residual_rms()": (fit.residual, 2 * (fit.noise + fit.disturbance) / fit.weight**0.5),
        }
        if self._spec.outputs:
            known["intercept"] = fit.at(0 * fit.means)
            known |= {
                t.name: fit.along(unit) for t, unit in zip(self._terms, np.eye(len(self._terms)), strict=True)
            }
            if self._plan.basis.axis:
                known["slope()"] = fit.along(np.array(self._columns.rates(here[0]), dtype=LONG))
        return {"rows()": (fit.rows, 0.0)} | {dotted(signal, name): value for name, value in known.items()}

    def _time_to(
        self,
        request: OutputRequest,
        output: Output,
        level: Any,
        factor: Any,
        known: Mapping[str, Any],
        statuses: set[Status],
    ) -> Expected:
        sign, horizon = -1 if request.direction == "falling" else 1, float(output.high)
        signal = signal_of(request.value.root)
        (prediction, gap_error), (slope, rate_error) = (
            known[dotted(signal, n)] for n in ("prediction", "slope()")
        )
        # The factor is a change of the unit of time.
        gap, rate, rate_error = (
            float(sign * (level - prediction)),
            float(sign * slope / factor),
            float(rate_error / factor),
        )
        gap_error += 8 * LONG_EPSILON * abs(float(level))
        flat = 2 * float(FLAT * self._plan.basis.target_of([signal]).grain)
        if self._window.forgetting and abs(gap) <= 2 * flat + gap_error and (rate - rate_error) * horizon <= flat:
            statuses.add(Status.SINGULAR)
        if gap < -gap_error:
            return Expected(0.0)
        if rate <= 2 * rate_error:
            if gap - gap_error > max(rate + rate_error, 0) * horizon:
                return Expected(None)
            return Expected(0.0, horizon if rate > -rate_error else 0.0, may_be_none=True)
        time = max(gap, 0) / rate
        error = 2 * (gap_error + time * rate_error) / rate + 4 * EPSILON * time
        blur = error + float(output.max_error)
        return (
            Expected(None) if time > horizon + blur else Expected(time, error, may_be_none=time > horizon - blur)
        )


def signal_of(node: Node) -> str:
    """The first that it names, or the empty name of a lone one."""
    return next((owners[0] for each in walk(node) if (owners := owners_of(each))), "")


def _calls_as_names(node: Node) -> Node:
    if not isinstance(node, Apply):
        return node
    if bare(node.function) == "fit":
        return str(node)
    is_arithmetic = node.function in LONGS.functions
    return (
        Apply(node.function, tuple(map(_calls_as_names, node.arguments)))
        if is_arithmetic
        else f"{node.function}()"
    )


def _combined(root: Any, names: frozenset[str], known: Mapping[str, tuple[Any, float]]) -> tuple[float, float]:
    """A linear expression's value, and what the errors of its parts can do to it."""
    values = {name: known[name][0] for name in names if name in known}
    value = evaluate(root, LONGS, values)
    error = 0.0
    for name in values:
        step = 1 + abs(values[name])
        if weight := abs(float((evaluate(root, LONGS, values | {name: values[name] + step}) - value) / step)):
            error += weight * (known[name][1] + 4 * LONG_EPSILON * abs(float(values[name])))
    return float(value), error + 2 * EPSILON * abs(float(value))
