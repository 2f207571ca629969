"""Test vectors for a trained kernel, its bit-exact model, and what numpy expects of it."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, product

import numpy as np
from numpy.typing import NDArray

from mcufit.fits.trained.curve import centre
from mcufit.fits.trained.plan import CurvePlan
from mcufit.kernel import RECORDING, Call, Counts, Expectation, Expected, Reply, Scenario, Status
from mcufit.oracle.trained.reference import TrainedReference
from mcufit.oracle.trained.replay import Predictions
from mcufit.spec.channel import Input

EVERY_COUNT_UP_TO = 1 << 16
_RANDOM_CALLS = 2000
_CORNERS = 256

CountRow = Sequence[int]


class TrainedOracle:
    """The `Oracle` of a `[trained]` kernel."""

    def __init__(
        self, inputs: Mapping[str, Input], plans: Sequence[CurvePlan], reference: TrainedReference
    ) -> None:
        self._inputs = inputs
        self._channels = list(inputs.values())
        self._plans = plans
        self._reference = reference

    def run(self, calls: Sequence[Call]) -> Iterator[Reply]:
        for call in calls:
            counts = call.arguments[0]
            if self._is_refused(counts):
                yield Reply(Status.BAD_SAMPLE)
            else:
                named = dict(zip(self._inputs, map(int, counts), strict=True))
                yield Reply(Status.OK, tuple(plan.run(named) for plan in self._plans))

    def expect(self, calls: Sequence[Call]) -> Iterator[Expectation]:
        values = {
            name: _values(channel, (call.arguments[0][index] for call in calls))
            for index, (name, channel) in enumerate(self._inputs.items())
        }
        outputs = self._reference.outputs([plan.curve.output for plan in self._plans], values, len(calls))
        fields = [map(Expected, value.tolist(), tolerance.tolist()) for value, tolerance in outputs]
        good, bad = frozenset({Status.OK}), frozenset({Status.BAD_SAMPLE})
        for call, *expected in zip(calls, *fields, strict=True):
            if self._is_refused(call.arguments[0]):
                yield Expectation(bad)
            else:
                yield Expectation(good, expected if self._is_reading(call.arguments[0]) else ())

    def scenarios(self, seed: int) -> Iterator[Scenario]:
        random = np.random.default_rng(seed)
        ends = [channel.range for channel in self._channels]
        if 2 ** len(ends) <= _CORNERS:
            corners = list(product(*ends))
        else:
            corners = np.column_stack([random.choice(pair, _CORNERS) for pair in ends]).tolist()
        yield self._scenario("extremes", [*corners, *zip(*ends, strict=True), *self._greatest_and_least()])
        if bad := self._bad_values():
            yield self._scenario("bad values", bad)
        low, high = ends[0]
        if len(ends) == 1 and high - low < EVERY_COUNT_UP_TO:
            yield self._scenario("every count", ((count,) for count in range(low, high + 1)))
            return
        if joins := self._joins():
            yield self._scenario("ends of pieces", joins)
        drawn = [random.integers(low, high, _RANDOM_CALLS, endpoint=True) for low, high in ends]
        yield self._scenario("random", np.column_stack(drawn).tolist())

    def replay(self, counts: Counts, *, for_results: bool = False) -> Iterator[Scenario]:
        return iter([Scenario(RECORDING, Predictions(self, self._inputs, counts))])

    def timing_scenarios(self, seed: int) -> Iterator[Scenario]:
        return iter(())

    def typical(self, seed: int) -> Scenario:
        random = np.random.default_rng(seed)
        return self._scenario(
            "typical", [[c.reading_near(int(random.integers(*c.range, endpoint=True))) for c in self._channels]]
        )

    def _scenario(self, label: str, rows: Iterable[CountRow]) -> Scenario:
        return Scenario(label, [Call("predict", (tuple(row),)) for row in rows])

    def _is_reading(self, counts: CountRow) -> bool:
        return all(map(Input.accepts, self._channels, counts))

    def _is_refused(self, counts: CountRow) -> bool:
        return any(c.checked and not c.accepts(count) for c, count in zip(self._channels, counts, strict=True))

    def _varied(self, index: int, count: int) -> list[int]:
        """Readings near the centre of every range, but for one input."""
        return [count if i == index else c.reading_near(centre(c)) for i, c in enumerate(self._channels)]

    def _bad_values(self) -> list[CountRow]:
        return [
            self._varied(i, count) for i, channel in enumerate(self._channels) for count in channel.refused_counts
        ]

    def _greatest_and_least(self) -> Iterator[CountRow]:
        """For each output, the corners towards which it rises and falls from the centre."""
        for plan in self._plans:
            ordered = []
            for index, channel in enumerate(self._channels):
                rows = (dict(zip(self._inputs, self._varied(index, end), strict=True)) for end in channel.range)
                at_low, at_high = map(plan.run, rows)
                ordered.append(channel.range if at_low < at_high else channel.range[::-1])
            yield from zip(*ordered, strict=True)

    def _joins(self) -> list[CountRow]:
        rows: list[CountRow] = []
        for plan in self._plans:
            if plan.layout:
                index = list(self._inputs).index(plan.curve.variables[0])
                for start in islice(plan.layout.starts, 1, None):
                    rows += [self._varied(index, self._channels[index].low + start - side) for side in (1, 0)]
        return rows


def _values(channel: Input, counts: Iterable[int]) -> NDArray[np.float64]:
    """Rounded once, so that an offset that cancels leaves exactly zero. A count out of range is never judged."""
    (low, high), unit = channel.range, channel.offset.denominator * channel.scale.denominator
    offset, scale = int(channel.offset * unit), int(channel.scale * unit)
    values = [offset + scale * min(max(int(count), low), high) for count in counts]
    largest = unit * int(sys.float_info.max)
    return np.array([value / unit if abs(value) <= largest else np.nan for value in values])
