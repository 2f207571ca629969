"""What numpy says of each call. It refits from the rows, and shares no arithmetic with the C."""

from array import array
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import compress
from math import ceil, inf, log, nan
from typing import Any

import numpy as np

from mcufit.fits.online.basis import Target
from mcufit.fits.online.plan import OnlinePlan
from mcufit.fits.online.precision import LEAST_WEIGHT, quiet_of
from mcufit.fits.online.trust import Limit, StderrLimit
from mcufit.kernel import Call, Expectation, Status
from mcufit.oracle.online.arguments import CountRow, pushed_row
from mcufit.oracle.online.columns import Columns, long_of
from mcufit.oracle.online.outputs import Model, OutputReference
from mcufit.oracle.online.pushed import WRAP
from mcufit.oracle.online.refit import EPSILON, LONG, LONG_EPSILON, Array, Refit, least_squares
from mcufit.oracle.online.trust import Measure, allowed, standard_error
from mcufit.spec.channel import Channel


def _only(*statuses: Status) -> Expectation:
    return Expectation(frozenset(statuses))


class OnlineReference:
    """One state and one model. Each method is the C function of the same name."""

    def __init__(self, plan: OnlinePlan) -> None:
        self._plan, self._spec, self._window = plan, plan.spec, plan.window
        self._signals, self.columns = plan.spec.measured_signals, Columns(plan)
        self.outputs = OutputReference(plan)
        self._clock = next((i for i, each in enumerate(plan.spec.inputs.values()) if each.clock), None)
        self._span = max((each.span or 0 for each in plan.spec.inputs.values()), default=0)
        self._first_input = 1 + len(self._signals)
        self._width = self._first_input + len(plan.spec.inputs)
        self._weights = np.ones(0, dtype=LONG)  # by age
        self._saved: dict[bytes, Model | None] = {}
        self._model: Model | None = None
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
            leverage = nan if fit.disturbance == inf else fit.leverage(self.outputs.limit_form(limit))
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
        return self.outputs.expected(fits, point, counts)

    @property
    def _origin(self) -> int:
        return next(iter(self._model.values())).origin if self._model else 0

    def _any_point(self) -> list[int]:
        now = self._origin % WRAP
        return [now if each.clock else each.reading_near(each.low) for each in self._spec.inputs.values()]


def _accepted(channels: Mapping[str, Channel], counts: CountRow) -> bool:
    return all(channel.accepts(count) for channel, count in zip(channels.values(), counts, strict=True))
