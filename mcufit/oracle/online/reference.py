"""What numpy says of each call. It refits from the rows, and shares no arithmetic with the C."""

from array import array
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, partial
from itertools import compress
from math import ceil, inf, log, nan
from typing import Any

import numpy as np

from mcufit.exact.expression import Apply, Node, bare, dotted, evaluate, owners_of, walk
from mcufit.fits.online.basis import Target
from mcufit.fits.online.fields import Statistic
from mcufit.fits.online.plan import OnlinePlan
from mcufit.fits.online.precision import FLAT, LEAST_WEIGHT, quiet_of
from mcufit.fits.online.trust import Limit, StderrLimit
from mcufit.kernel import Call, Expectation, Expected, Output, Status
from mcufit.oracle.online.arguments import CountRow, pushed_row
from mcufit.oracle.online.columns import LONGS, Columns, long_of, physical
from mcufit.oracle.online.expressions import expected_outputs, expected_statistic, quantity_requests
from mcufit.oracle.online.pushed import WRAP
from mcufit.oracle.online.refit import EPSILON, LONG, LONG_EPSILON, Array, Refit, least_squares
from mcufit.oracle.online.trust import Measure, allowed, standard_error
from mcufit.outputs.grammar import VARIANCE
from mcufit.spec.channel import Channel
from mcufit.spec.model import OutputRequest

Model = Mapping[str, Refit]
"""Each signal's fit."""


def _only(*statuses: Status) -> Expectation:
    return Expectation(frozenset(statuses))


class OnlineReference:
    """One state and one model. Each method is the C function of the same name."""

    def __init__(self, plan: OnlinePlan) -> None:
        self._plan, self._spec, self._window = plan, plan.spec, plan.window
        self._signals, self.columns = plan.spec.measured_signals, Columns(plan)
        self._terms = plan.basis.terms[plan.spec.model.intercept :]
        self._clock = next((i for i, each in enumerate(plan.spec.inputs.values()) if each.clock), None)
        self._span = max((each.span or 0 for each in plan.spec.inputs.values()), default=0)
        self._first_input = 1 + len(self._signals)
        self._width = self._first_input + len(plan.spec.inputs)
        self._weights = np.ones(0, dtype=LONG)  # by age
        self._saved: dict[bytes, Model | None] = {}
        self._model: Model | None = None
        self._forms: dict[str, Array] = {}
        self._init()

    def expect(self, call: Call, outcome: Status, saved: Sequence[int]) -> Expectation:
        """Where a solve may go either way, `outcome` says which model follows. `saved` is what a save wrote."""
        arguments: Any = (
            call.arguments if self._spec.inputs or call.function == "model_load" else ((), *call.arguments)
        )
        match call.function:
            case "push":
                return _only(self._push(*pushed_row(self._spec, call.arguments)))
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
        # For each: whether it is good, its samples and its inputs. A clock never wraps here.
        self._rows = array("q")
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
        swing = max(each.extent / each.step for each in basis.targets) * basis.steepest
        swing *= basis.weight.limit if basis.weight else 1
        negligible = log(quiet_of(basis) * (1 - factor) / swing) + log(EPSILON) / 2
        return ceil(negligible * (2 if basis.clock else 1) / log(factor)) + 1

    def _push(self, inputs: CountRow, samples: CountRow) -> Status:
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
            good = good and _accepted(self._signals, samples)
            good = good and (self.columns.weight is None or row[self.columns.weight] > 0)
            if self._clock is not None:
                now = row[self._clock]
                if window.total and rows and now - rows[self._first_input + self._clock] > self._span:
                    self._full = True
                    return Status.FULL
                if window.forgetting and now - self._now > self._span:
                    del rows[:]
                    self._good = 0
                self._now = now
            rows.extend((good, *samples, *row))
            self._good += good
        return Status.OK if self._pushed[-1][1] and _accepted(self._signals, samples) else Status.BAD_SAMPLE

    def _solve(self, outcome: Status) -> Expectation:
        window, model, clock = self._window, self._spec.model, self._clock
        table = np.array(self._rows[-self.memory * self._width :], dtype=np.int64).reshape(-1, self._width)
        good = table[:, 0] == 1
        if clock is not None and window.samples:
            good &= self._now - table[:, self._first_input + clock] <= self._span
        count = self._good if window.forgetting else int(good.sum())
        if count < self._plan.min_rows:
            return _only(Status.NOT_READY)
        if len(self._weights) < len(table):
            self._weights = long_of(window.forgetting or Fraction(1)) ** np.arange(2 * len(table))
        table, weights = table[good], self._weights[: len(table)][::-1][good]
        if clock is not None:
            table[:, self._first_input + clock] -= self._now
        if not len(table):
            return _only(Status.SINGULAR)
        samples, inputs = table[:, 1 : self._first_input], table[:, self._first_input :]
        x, row_weights, fits = self.columns.terms(inputs), weights * self.columns.weights(inputs), {}
        for name, y in self.columns.signals(inputs, samples).items():
            fit = least_squares(
                x, y, row_weights, model.intercept, long_of(model.ridge), self._now, self.is_swamped
            )
            if fit is None:
                return _only(Status.SINGULAR)
            fits[name] = replace(fit, rows=count, aged=float(weights.sum()))
        if outcome == Status.OK:
            self._model = fits
        may_refuse = any(self._may_refuse(each, fits[each.name]) for each in self._plan.basis.targets)
        may_pass, may_fail = allowed(self._measure(each, fits, inputs, row_weights) for each in self._plan.limits)
        return _only(*compress((Status.OK, Status.UNCERTAIN, Status.SINGULAR), (may_pass, may_fail, may_refuse)))

    def _measure(self, limit: Limit, fits: Model, inputs: Array, weights: Array) -> Measure:
        if isinstance(limit, StderrLimit):
            fit = fits[limit.target.name]
            leverage = nan if fit.disturbance == inf else fit.leverage(self.limit_form(limit))
            freedom = fit.aged - len(self._plan.basis.terms)
            return standard_error(limit, fit.residual, fit.residual_error, leverage, freedom)
        values = self.columns.regressors(inputs)
        own = np.array([each.field == limit.name for each in self._plan.basis.regressors])
        if not (
            rest := least_squares(values[:, ~own], values[:, own][:, 0], weights, True, 0, 0, self.is_swamped)
        ):
            return Measure(limit, nan, nan, nan)
        return Measure(
            limit, rest.residual, rest.residual - rest.residual_error, rest.residual + rest.residual_error
        )

    def limit_form(self, limit: StderrLimit) -> Array:
        if limit.name not in self._forms:
            self._forms[limit.name] = self.form(limit.node, dict.fromkeys(self._plan.given, (LONG(0), 0.0)))
        return self._forms[limit.name]

    @cached_property
    def _probes(self) -> Array:
        """The terms at points all over the inputs' ranges, and mostly near their ends."""
        ends = [(-each.span, each.span) if each.span else each.range for each in self._spec.inputs.values()]
        low, high = np.array(ends, dtype=float).reshape(-1, 2).T
        places = np.clip(0.5 + 0.6 * np.cos(np.random.default_rng(0).uniform(0, np.pi, (96, len(ends)))), 0, 1)
        return self.columns.terms(low + places * (high - low))

    def _may_refuse(self, target: Target, fit: Refit) -> bool:
        """Whether the fit is near the limits that the docs give: too steep or, with forgetting, quiet or alike."""
        basis = self._plan.basis
        leeway = 2 * 4**basis.degree  # a polynomial's coefficients can be larger than its values
        scaled = (self._probes - fit.means) / fit.lengths
        steepest = long_of(target.extent * basis.steepest)
        if fit.disturbance == inf or (largest := np.abs(scaled @ fit.theta).max()) * leeway > steepest:
            return True
        if self._window.forgetting is None:
            return False
        leverage = ((scaled @ fit.whiten.T) ** 2).sum(axis=1).max() + basis.intercept / fit.weight
        if not self._plan.precision.can_eliminate:
            # Short sums refuse inputs that are too alike, and a steep fit sooner than a flat one.
            if (fit.whiten**2).sum() * 16 * len(basis.terms) > 2**24:
                return True
            leverage *= (1 + largest / long_of(target.extent)) * max(self._window.memory / fit.weight / 16, 1)
        too_quiet = leverage * leeway**2 * len(basis.terms) * float(quiet_of(basis)) > 1
        return bool(too_quiet or fit.aged < 2 * LEAST_WEIGHT)

    def _predict(self, inputs: CountRow, parameters: CountRow = ()) -> Expectation:
        spec, fits, point = self._spec, self._model, list(inputs)
        if fits is None:
            return _only(Status.NOT_READY)
        if self._clock is not None:
            point[self._clock] = (point[self._clock] - self._origin + WRAP // 2) % WRAP - WRAP // 2
        is_near = self._clock is None or abs(point[self._clock]) <= self._span
        counts = dict(zip(spec.inputs, inputs, strict=True))
        is_point = all(each.channel.accepts(counts[each.field]) for each in self._plan.point)
        if not (is_near and is_point and _accepted(spec.parameters, parameters)):
            return _only(Status.BAD_SAMPLE)
        counts |= dict(zip(spec.parameters, parameters, strict=True))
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

    @property
    def _origin(self) -> int:
        return next(iter(self._model.values())).origin if self._model else 0

    def _any_point(self) -> list[int]:
        now = self._origin % WRAP
        return [now if each.clock else each.reading_near(each.low) for each in self._spec.inputs.values()]

    def _terms_at(self, call: Apply, known: Mapping[str, tuple[Any, float]]) -> Array:
        point = evaluate(call.arguments[0], LONGS, {name: value for name, (value, _) in known.items()})
        return np.array(self.columns.terms_at(point), dtype=LONG)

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
            own["slope()"] = np.array(self.columns.rates(np.zeros(len(self._spec.inputs))), dtype=LONG) @ slopes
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
            "prediction": fit.at(self.columns.terms(here)[0]),
            "residual_rms()": (fit.residual, 2 * (fit.noise + fit.disturbance) / fit.weight**0.5),
        }
        if self._spec.outputs:
            known["intercept"] = fit.at(0 * fit.means)
            known |= {
                t.name: fit.along(unit) for t, unit in zip(self._terms, np.eye(len(self._terms)), strict=True)
            }
            if self._plan.basis.axis:
                known["slope()"] = fit.along(np.array(self.columns.rates(here[0]), dtype=LONG))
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


def _accepted(channels: Mapping[str, Channel], counts: CountRow) -> bool:
    return all(channel.accepts(count) for channel, count in zip(channels.values(), counts, strict=True))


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
