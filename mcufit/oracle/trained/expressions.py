"""The oracle of a trained fit that has parameters, or other outputs that are computed from its prediction."""

from collections.abc import Iterable, Iterator, Sequence
from math import isnan
from random import Random

import numpy as np

from mcufit.fits.trained.solved import SolvedCurves
from mcufit.kernel import RECORDING, Call, Counts, Expectation, Expected, Reply, Scenario, Status
from mcufit.oracle.expressions.reference import Column, expected_columns
from mcufit.oracle.expressions.twin import ExpressionTwin
from mcufit.oracle.trained.oracle import CountRow, TrainedOracle
from mcufit.oracle.trained.reference import TrainedReference
from mcufit.oracle.trained.replay import Predictions
from mcufit.outputs.graph.parts import Leaf
from mcufit.spec.document import Spec


class ComputingOracle(TrainedOracle):
    """The curves answer first, and the expressions are made from what they say."""

    def __init__(self, spec: Spec, solved: SolvedCurves, reference: TrainedReference) -> None:
        super().__init__(spec.inputs, list(solved.plans.values()), reference)
        assert solved.computed
        self._parameters, self._computed, self._outputs = spec.parameters, solved.computed, solved.outputs
        self._names, self._twin = list(solved.plans), ExpressionTwin(solved.computed.calculation)

    def _given(self, call: Call) -> dict[str, int] | None:
        """The parameters' counts, or None if the kernel refuses them."""
        given = dict(zip(self._parameters, call.arguments[1] if self._parameters else (), strict=True))
        is_good = all(each.accepts(given[name]) or not each.checked for name, each in self._parameters.items())
        return given if is_good else None

    def run(self, calls: Sequence[Call]) -> Iterator[Reply]:
        for call, reply in zip(calls, super().run(calls), strict=True):
            if reply.status != Status.OK or (given := self._given(call)) is None:
                yield Reply(Status.BAD_SAMPLE)
                continue
            curves = dict(zip(self._names, reply.values, strict=True))
            found = self._twin.fields(curves.__getitem__, given) | curves
            yield Reply(
                Status.OK, tuple(o.type.high if (f := found[o.name]) is None else f for o in self._outputs)
            )

    def expect(self, calls: Sequence[Call]) -> Iterator[Expectation]:
        expectations, given = list(super().expect(calls)), list(map(self._given, calls))
        answered = [k for k, each in enumerate(expectations) if each.values and given[k] is not None]

        def quantity(leaf: Leaf) -> Column:
            place = self._names.index(leaf.key)
            values, tolerances, _ = np.array([expectations[k].values[place] for k in answered]).reshape(-1, 3).T
            return values, tolerances, False

        counts = {
            name: np.array([calls[k].arguments[1][i] for k in answered]) for i, name in enumerate(self._parameters)
        }
        columns = expected_columns(self._computed, quantity, self._parameters, counts)
        rows = {name: zip(*(part.tolist() for part in each), strict=True) for name, each in columns.items()}
        for expectation, parameters in zip(expectations, given, strict=True):
            if parameters is None:
                yield Expectation(frozenset([Status.BAD_SAMPLE]))
            elif expectation.values:
                found = dict(zip(self._names, expectation.values, strict=True))
                for name, (value, *doubts) in ((name, next(each)) for name, each in rows.items()):
                    found[name] = Expected(None if isnan(value) else value, *doubts)
                yield Expectation(expectation.statuses, [found[output.name] for output in self._outputs])
            else:
                yield expectation

    def scenarios(self, seed: int) -> Iterator[Scenario]:
        yield from super().scenarios(seed)
        ((point, *given),) = (call.arguments for call in self.typical(seed).calls)
        wrong = [
            Call("predict", (point, (*given[0][:place], count, *given[0][place + 1 :])))
            for place, channel in enumerate(self._parameters.values())
            for count in channel.refused_counts
        ]
        yield from [Scenario("parameters", wrong)] * bool(wrong)

    def replay(self, counts: Counts, *, for_results: bool = False) -> Iterator[Scenario]:
        middles = [each.reading_near((each.low + each.high) // 2) for each in self._parameters.values()]
        return iter([Scenario(RECORDING, Predictions(self, self._inputs, counts, middles))])

    def _scenario(self, label: str, rows: Iterable[CountRow]) -> Scenario:
        """Parameters are at their ends as often as between them, and mid-range in ordinary use."""
        scenario, random = super()._scenario(label, rows), Random(label)

        def drawn(low: int, high: int) -> int:
            anywhere = random.randint(low, high)
            return (low + high) // 2 if label == "typical" else random.choice([low, high, anywhere, anywhere])

        def completed(call: Call) -> Call:
            counts = tuple(each.reading_near(drawn(*each.range)) for each in self._parameters.values())
            return call._replace(arguments=(*call.arguments, counts))

        return Scenario(label, list(map(completed, scenario.calls))) if self._parameters else scenario
