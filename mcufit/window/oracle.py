"""Testing a window's kernel: the bit-exact model, the reference's expectations, and the calls to make."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mcufit.algebra.expression import Expression
from mcufit.errors import McufitError
from mcufit.kernel import SIGNAL, Call, Expectation, Expected, Output, Reply, Scenario, Status
from mcufit.window.design import Design
from mcufit.window.plan import Plan
from mcufit.window.reference import Floats, Reference
from mcufit.window.vectors import Windows, labelled_windows, made_valid, readings

_BATCH_SAMPLES = 1 << 20  # keeps a replay's memory the same for any length of recording
_OK, _BAD_SAMPLE, _OVERFLOW = (frozenset([s]) for s in (Status.OK, Status.BAD_SAMPLE, Status.OVERFLOW))


class Answers:
    """What a kernel says of whole windows, however they reached it."""

    def __init__(
        self, design: Design, plan: Plan, outputs: Sequence[Output], expressions: Mapping[str, Expression]
    ) -> None:
        self._design, self._plan, self._outputs, self._expressions = design, plan, outputs, expressions
        # Sums wrap in 64 bits, and the plan proves that each ends inside them.
        self._basis = np.array([total.weights for total in plan.sums], np.int64).T

    @cached_property
    def _reference(self) -> Reference:
        return Reference(self._design, self._plan.signal)

    @cached_property
    def _forms(self) -> list[tuple[Floats, float]]:
        return [self._reference.form(self._expressions[output.name]) for output in self._outputs]

    def replies(self, windows: Windows) -> Iterator[Reply]:
        """The plan's integers."""
        plan = self._plan
        products = (windows @ self._basis).astype(object)
        sums = {total.name: products[:, k] + total.start for k, total in enumerate(plan.sums)}
        linears = [
            (sum(multiplier * sums[total.name] for multiplier, total in linear.products) + linear.constant)
            >> linear.shift
            for linear in plan.linears
        ]
        for valid, *fields in zip(readings(windows, plan.signal).all(axis=1), *linears, strict=True):
            if not valid:
                yield Reply(Status.BAD_SAMPLE)
            elif all(output.type.holds(f, f) for output, f in zip(self._outputs, fields, strict=True)):
                yield Reply(Status.OK, tuple(fields))
            else:
                yield Reply(Status.OVERFLOW)

    def expectations(self, windows: Windows) -> Iterator[Expectation]:
        """numpy's answers."""
        coefficients, uncertainty = self._reference.fit(windows)
        values = np.column_stack([coefficients @ vector + constant for vector, constant in self._forms])
        tolerances = np.outer(uncertainty, [np.linalg.norm(vector) for vector, _ in self._forms])
        tolerances += 4 * np.spacing(np.abs(values) + [abs(constant) for _, constant in self._forms])
        limits = np.array(
            [(o.type.low * o.scale, o.type.high * o.scale, o.max_error) for o in self._outputs], float
        )
        room = np.minimum(values - limits[:, 0], limits[:, 1] - values)
        doubt = tolerances + limits[:, 2]
        narrow = [
            not o.type.holds(*linear.span) for o, linear in zip(self._outputs, self._plan.linears, strict=True)
        ]
        may_overflow, must_overflow = ((room < doubt) & narrow).any(axis=1), (room < -doubt).any(axis=1)
        for k, valid in enumerate(readings(windows, self._plan.signal).all(axis=1)):
            if not valid:
                yield Expectation(_BAD_SAMPLE)
            elif must_overflow[k]:
                yield Expectation(_OVERFLOW)
            else:
                expected = list(map(Expected, values[k].tolist(), tolerances[k].tolist()))
                yield Expectation(_OK | _OVERFLOW if may_overflow[k] else _OK, expected)


class WindowOracle:
    """The `Oracle` of a window."""

    def __init__(self, plan: Plan, answers: Answers) -> None:
        self._plan, self._answers = plan, answers

    def run(self, calls: Sequence[Call]) -> Iterator[Reply]:
        return self._answers.replies(self._windows(calls))

    def expect(self, calls: Sequence[Call]) -> Iterator[Expectation]:
        return self._answers.expectations(self._windows(calls))

    def scenarios(self, seed: int) -> Iterator[Scenario]:
        for label, windows in labelled_windows(self._plan, seed):
            yield Scenario(label, self._calls(windows))

    def replay(self, counts: Mapping[str, Sequence[int | None]]) -> Iterator[Scenario]:
        plan, signal = self._plan, self._plan.signal
        c_type = signal.c_type
        # A row with no reading goes in as a count that the kernel refuses, if it has one.
        strays = [*signal.missing, c_type.high, c_type.low] if signal.checked else []
        stray = next((count for count in strays if c_type.holds(count, count) and not signal.accepts(count)), None)
        gap = c_type.high + 1 if stray is None else stray
        series = np.array([c if c is not None and signal.accepts(c) else gap for c in counts[SIGNAL]], np.int64)
        if len(series) < plan.length:
            raise McufitError(
                f"{len(series)} rows cannot fill a window of {plan.length}", "Use a longer recording."
            )
        gaps = np.concatenate([[0], np.cumsum(series == gap)])
        whole = gaps[plan.length :] == gaps[: len(gaps) - plan.length]
        if not whole.any():
            raise McufitError(f"no {plan.length} rows in a row are valid", "Check the column, range and scale.")
        starts = np.arange(len(whole)) if stray is not None else np.flatnonzero(whole)
        windows, size = (
            sliding_window_view(series, plan.length),
            max(1, _BATCH_SAMPLES // plan.length // plan.stride),
        )
        return (
            Scenario("recording", self._calls(windows[starts[k : k + size]])) for k in range(0, len(starts), size)
        )

    def typical(self, seed: int) -> Scenario:
        signal = self._plan.signal
        middle, reach = (signal.low + signal.high) / 2, (signal.high - signal.low) / 4
        counts = np.random.default_rng(seed).uniform(middle - reach, middle + reach, (1, self._plan.length))
        return Scenario("typical", self._calls(made_valid(counts, signal)))

    def _calls(self, windows: Windows) -> list[Call]:
        plan = self._plan
        # Other channels of an interleaved buffer hold a count that would show if it were read.
        buffers = np.full((len(windows), (plan.length - 1) * plan.stride + 1), plan.signal.c_type.high)
        buffers[:, :: plan.stride] = windows
        return [Call("fit", (buffer,), skew=k % 4) for k, buffer in enumerate(buffers)]

    def _windows(self, calls: Sequence[Call]) -> Windows:
        return np.array([call.arguments[0][:: self._plan.stride] for call in calls], np.int64)
