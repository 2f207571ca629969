"""What numpy says of each call. It refits from the rows, and shares no arithmetic with the C."""

from array import array
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, partial
from math import ceil, inf, log
from typing import Any

import numpy as np

from mcufit.exact.expression import Apply, Arithmetic, Node, evaluate, walk
from mcufit.exact.floats import FLOATS
from mcufit.exact.scale import floor_log2, power_of_two
from mcufit.fits.online.fields import Statistic
from mcufit.fits.online.plan import OnlinePlan
from mcufit.fits.online.precision import FLAT, LEAST_WEIGHT, quiet_of, swing_of
from mcufit.kernel import Call, Expectation, Expected, Output, Status
from mcufit.oracle.online.expressions import expected_outputs, expected_statistic, quantity_requests
from mcufit.oracle.online.pushed import WRAP
from mcufit.oracle.online.refit import EPSILON, LONG, LONG_EPSILON, Array, Refit, least_squares
from mcufit.spec.channel import Channel
from mcufit.spec.model import OutputRequest

CountRow = Sequence[int]


def long_of(value: Fraction) -> Any:
    exponent = floor_log2(abs(value)) if value else 0
    mantissa = value / power_of_two(exponent)
    return np.ldexp(LONG(float(mantissa)) + LONG(float(mantissa - Fraction(float(mantissa)))), exponent)


LONGS = Arithmetic(long_of, FLOATS.functions, {"pi": lambda: 4 * np.arctan(LONG(1))})


def _only(*statuses: Status) -> Expectation:
    return Expectation(frozenset(statuses))


class OnlineReference:
    """One state and one model. Each method is the C function of the same name."""

    def __init__(self, plan: OnlinePlan) -> None:
        self._plan, self._spec, self._window = plan, plan.spec, plan.window
        self._signal = plan.basis.signal.channel
        self._terms = plan.basis.terms[plan.spec.model.intercept :]
        self._clock = next((i for i, each in enumerate(plan.spec.inputs.values()) if each.clock), None)
        self._span = max((each.span or 0 for each in plan.spec.inputs.values()), default=0)
        self._width = 2 + len(plan.spec.inputs)
        self._weights = np.ones(0, dtype=LONG)  # by age
        self._saved: dict[bytes, Refit | None] = {}
        self._model: Refit | None = None
        self._init()

    def expect(self, call: Call, outcome: Status, saved: Sequence[int]) -> Expectation:
        """Where a solve may go either way, `outcome` says which model follows. `saved` is what a save wrote."""
        arguments: Any = (
            call.arguments if self._spec.inputs or call.function == "model_load" else ((), *call.arguments)
        )
        match call.function:
            case "push":
                return _only(self._push(*arguments))
            case "solve":
                return self._solve(outcome)
            case "predict":
                return self._predict(*arguments)
            case "read":
                return self._predict(self._any_point(), *call.arguments)
            case "init":
                self._init()
            case "model_clear":
                self._model = None
            case "model_save" if self._model is None:
                return _only(Status.NOT_READY)
            case "model_save":
                self._saved[bytes(saved)] = self._model
            case _:
                data = bytes(arguments[0][: arguments[1]])
                if (known := next((each for each in self._saved if data.startswith(each)), None)) is None:
                    return _only(Status.BAD_MODEL)
                self._model = self._saved[known]
        return _only(Status.OK)

    def _init(self) -> None:
        self._rows = array(
            "q"
        )  # for each: whether it is good, its sample and its inputs; a clock never wraps here
        self._pushed: deque[tuple[list[int], bool]] = deque(maxlen=self._window.lead + 1)
        self._now = self._good = 0
        self._full = False

    @cached_property
    def is_swamped(self) -> bool:
        """Whether an input's offset is so large that numpy cannot see its counts change."""
        return any(
            abs(each.offset) * Fraction(4 * LONG_EPSILON) > abs(each.scale) for each in self._spec.inputs.values()
        )

    @cached_property
    def memory(self) -> int:
        """How many rows count. With forgetting, older ones could not move even the steepest, quietest fit."""
        basis, factor = self._plan.basis, self._window.forgetting
        if factor is None:
            return self._window.capacity or 0
        negligible = log(quiet_of(basis) * (1 - factor) / swing_of(basis)) + log(EPSILON) / 2
        return ceil(negligible * (2 if basis.clock else 1) / log(factor)) + 1

    def _push(self, inputs: CountRow, sample: int) -> Status:
        window, rows = self._window, self._rows
        if self._full or len(rows) // self._width == window.total:
            return Status.FULL
        unwrapped, is_on_time = list(inputs), True
        if self._clock is not None and self._pushed:
            newest = self._pushed[-1][0][self._clock]
            pause = (inputs[self._clock] - newest) % WRAP
            is_on_time = pause < WRAP - self._span
            unwrapped[self._clock] = newest + pause * is_on_time
        self._pushed.append((unwrapped, is_on_time and _accepted(self._spec.inputs, inputs)))
        if len(self._pushed) > window.lead:
            row, good = self._pushed[0]
            good = good and self._signal.accepts(sample)
            if self._clock is not None:
                now = row[self._clock]
                if window.total and rows and now - rows[2 + self._clock] > self._span:
                    self._full = True
                    return Status.FULL
                if window.forgetting and now - self._now > self._span:
                    del rows[:]
                    self._good = 0
                self._now = now
            rows.extend((good, sample, *row))
            self._good += good
        return Status.OK if self._pushed[-1][1] and self._signal.accepts(sample) else Status.BAD_SAMPLE

    def _solve(self, outcome: Status) -> Expectation:
        window, model, clock = self._window, self._spec.model, self._clock
        table = np.array(self._rows[-self.memory * self._width :], dtype=np.int64).reshape(-1, self._width)
        good = table[:, 0] == 1
        if clock is not None and window.samples:
            good &= self._now - table[:, 2 + clock] <= self._span
        count = self._good if window.forgetting else int(good.sum())
        if count < self._plan.min_rows:
            return _only(Status.NOT_READY)
        if len(self._weights) < len(table):
            self._weights = long_of(window.forgetting or Fraction(1)) ** np.arange(2 * len(table))
        table, weights = table[good], self._weights[: len(table)][::-1][good]
        if clock is not None:
            table[:, 2 + clock] -= self._now
        if not len(table):
            return _only(Status.SINGULAR)
        x, y = self.columns(table[:, 2:]), physical(self._signal, table[:, 1])
        fit = least_squares(x, y, weights, model.intercept, long_of(model.ridge), self._now, self.is_swamped)
        if fit is None:
            return _only(Status.SINGULAR)
        if outcome == Status.OK:
            self._model = replace(fit, rows=count)
        return _only(Status.OK, Status.SINGULAR) if self._may_refuse(fit) else _only(Status.OK)

    def columns(self, counts: Array) -> Array:
        values = {name: physical(each, counts[:, i]) for i, (name, each) in enumerate(self._spec.inputs.items())}
        columns = np.zeros((len(counts), len(self._terms)), dtype=LONG)
        for j, term in enumerate(self._terms):
            columns[:, j] = term.expression.evaluate(LONGS, values)
        return columns

    @cached_property
    def _probes(self) -> Array:
        """The terms at points all over the inputs' ranges, and mostly near their ends."""
        ends = [(-each.span, each.span) if each.span else each.range for each in self._spec.inputs.values()]
        low, high = np.array(ends, dtype=float).reshape(-1, 2).T
        places = np.clip(0.5 + 0.6 * np.cos(np.random.default_rng(0).uniform(0, np.pi, (96, len(ends)))), 0, 1)
        return self.columns(low + places * (high - low))

    def _may_refuse(self, fit: Refit) -> bool:
        """Whether the fit is near the limits that the docs give: too steep or, with forgetting, too quiet."""
        basis = self._plan.basis
        leeway = 2 * 4**basis.degree  # a polynomial's coefficients can be larger than its values
        scaled = (self._probes - fit.means) / fit.lengths
        if fit.disturbance == inf or np.abs(scaled @ fit.theta).max() * leeway > long_of(
            swing_of(basis) * basis.step
        ):
            return True
        if self._window.forgetting is None:
            return False
        leverage = ((scaled @ fit.whiten.T) ** 2).sum(axis=1).max() + basis.intercept / fit.weight
        too_quiet = leverage * leeway**2 * len(basis.terms) * float(quiet_of(basis)) > 1
        return bool(too_quiet or fit.weight < 2 * LEAST_WEIGHT)

    def _predict(self, inputs: CountRow, parameters: CountRow = ()) -> Expectation:
        spec, fit, point = self._spec, self._model, list(inputs)
        if fit is None:
            return _only(Status.NOT_READY)
        if self._clock is not None:
            point[self._clock] = (point[self._clock] - fit.origin + WRAP // 2) % WRAP - WRAP // 2
        is_near = self._clock is None or abs(point[self._clock]) <= self._span
        if not (is_near and _accepted(spec.inputs, inputs) and _accepted(spec.parameters, parameters)):
            return _only(Status.BAD_SAMPLE)
        known = self._quantities(fit, point)
        known |= {
            name: (physical(c, n), 0.0) for (name, c), n in zip(spec.parameters.items(), parameters, strict=True)
        }
        statuses, values = {Status.OK}, []
        known |= {str(call): fit.at(self._terms_at(call, known)) for call in self.fit_calls}
        for field in self._plan.fields:
            request = self._requests[field.output.name]
            if isinstance(field, Statistic):
                values.append(expected_statistic(field, self._plan, fit, partial(self._form, request, known)))
                continue
            root, output = _calls_as_names(request.value.root), field.output
            calls = (node for node in walk(request.value.root) if isinstance(node, Apply))
            if call := next((node for node in calls if node.function == "time_to"), None):
                level = evaluate(call.arguments[0], LONGS, {name: value for name, (value, _) in known.items()})
                factor = evaluate(root, LONGS, {"time_to()": LONG(1)})
                values.append(self._time_to(request, output, level, factor, known, statuses))
                continue
            value, error = _combined(root, request.value.names | {n for n in known if "(" in n}, known)
            values.append(Expected(value, error))
            if output.low < 0 and abs(value) + error + float(output.max_error) >= output.high:
                statuses.add(Status.OVERFLOW)
        if self._plan.computed:
            found = {field.output.name: value for field, value in zip(self._plan.fields, values, strict=True)}
            values = expected_outputs(self._plan, found, parameters)
        return Expectation(frozenset(statuses), values)

    @cached_property
    def _requests(self) -> dict[str, OutputRequest]:
        return quantity_requests(self._plan)

    @cached_property
    def fit_calls(self) -> set[Apply]:
        nodes = (node for request in self._requests.values() for node in walk(request.value.root))
        return {node for node in nodes if isinstance(node, Apply) and node.function == "fit"}

    def _any_point(self) -> list[int]:
        now = self._model.origin % WRAP if self._model else 0
        return [now if each.clock else each.reading_near(each.low) for each in self._spec.inputs.values()]

    def _terms_at(self, call: Apply, known: Mapping[str, tuple[Any, float]]) -> Array:
        point = evaluate(call.arguments[0], LONGS, {name: value for name, (value, _) in known.items()})
        values = dict.fromkeys(self._spec.inputs, point)
        return np.array([term.expression.evaluate(LONGS, values) for term in self._terms], dtype=LONG)

    def _form(self, request: OutputRequest, known: Mapping[str, tuple[Any, float]]) -> Array:
        """The weights of a standard error's expression: its values where one coefficient is 1, less that at 0."""
        assert isinstance(request.value.root, Apply)
        _, level, *units = np.eye(len(self._terms) + 2, dtype=LONG)
        slopes, level = np.array(units, dtype=LONG).reshape(-1, len(level)), level * self._spec.model.intercept
        names = {name: value for name, (value, _) in known.items()} | {"intercept": level, "prediction": level}
        names |= {term.name: unit for term, unit in zip(self._terms, units, strict=True)}
        names |= {str(call): level + self._terms_at(call, known) @ slopes for call in self.fit_calls}
        if len(self._spec.inputs) == 1:
            names["slope()"] = np.array(self.rates(0), dtype=LONG) @ slopes
        values = evaluate(_calls_as_names(request.value.root.arguments[0]), LONGS, names)
        return values[1:] - values[0]

    def _quantities(self, fit: Refit, point: CountRow) -> dict[str, tuple[Any, float]]:
        """Each thing that an output may name, with a bound on its error."""
        here = np.array([point], dtype=np.int64)
        known = {
            "prediction": fit.at(self.columns(here)[0]),
            "residual_rms()": (fit.residual, 2 * (fit.noise + fit.disturbance) / fit.weight**0.5),
            "rows()": (fit.rows, 0.0),
        }
        if not self._spec.outputs:
            return known
        known["intercept"] = fit.at(0 * fit.means)
        known |= {
            term.name: fit.along(unit) for term, unit in zip(self._terms, np.eye(len(self._terms)), strict=True)
        }
        if len(point) == 1:
            known["slope()"] = fit.along(np.array(self.rates(point[0]), dtype=LONG))
        return known

    def rates(self, counts: Array) -> list[Array]:
        """Each term's derivative by the only input."""
        # A step into the complex plane differentiates a polynomial with no cancellation.
        ((name, channel),) = self._spec.inputs.items()
        nudge = long_of(abs(channel.scale)) * 1e-30
        moved = {name: physical(channel, counts) + 1j * nudge}
        return [np.imag(term.expression.evaluate(LONGS, moved)) / nudge for term in self._terms]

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
        (prediction, gap_error), (slope, rate_error) = known["prediction"], known["slope()"]
        # The factor is a change of the unit of time.
        gap, rate, rate_error = (
            float(sign * (level - prediction)),
            float(sign * slope / factor),
            float(rate_error / factor),
        )
        gap_error += 8 * LONG_EPSILON * abs(float(level))
        flat = 2 * float(FLAT * abs(self._signal.scale))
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


def _calls_as_names(node: Node) -> Node:
    if not isinstance(node, Apply):
        return node
    if node.function == "fit":
        return str(node)
    is_arithmetic = node.function in LONGS.functions
    return (
        Apply(node.function, tuple(map(_calls_as_names, node.arguments)))
        if is_arithmetic
        else f"{node.function}()"
    )


def _accepted(channels: Mapping[str, Channel], counts: CountRow) -> bool:
    return all(channel.accepts(count) for channel, count in zip(channels.values(), counts, strict=True))


def physical(channel: Channel, counts: Any) -> Any:
    return long_of(channel.offset) + long_of(channel.scale) * np.asarray(counts, dtype=LONG)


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
