"""Testing a window's kernel: the bit-exact model, the reference's expectations, and the calls to make."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import TypeVar

import numpy as np

from mcufit.fits.window.fitted import Fitted
from mcufit.fits.window.nonlinear.calls import NonLinearCall
from mcufit.kernel import FILL, SIGNAL, Call, Counts, Expectation, Reply, Scenario, Status
from mcufit.oracle.window.answers import Answers, Parameters
from mcufit.oracle.window.following import Asked, Follower
from mcufit.oracle.window.nonlinear import shaped_windows
from mcufit.oracle.window.replay import replayed
from mcufit.oracle.window.sequences import BATCH_SAMPLES, Calls
from mcufit.oracle.window.vectors import Windows, labelled_windows, made_valid

TYPICAL_BLOCK = 64
_EVERY_WRAP_UP_TO = 256  # samples
_MOST_ARRIVALS = 512
T = TypeVar("T")


class WindowOracle:
    """The `Oracle` of a window."""

    def __init__(self, fitted: Fitted) -> None:
        self._fitted, self._plan, self._answers = fitted, fitted.plan, Answers(fitted)
        self._running, self._expecting = Follower(fitted), Follower(fitted)
        self._untouched = tuple(o.type.wrap(int.from_bytes(FILL * o.type.size)) for o in fitted.outputs)

    def run(self, calls: Sequence[Call]) -> Iterator[Reply]:
        for replies in self._each(calls, self._running, self._answers.replies, Reply):
            if len(replies) == 1:
                yield replies[0]
                continue
            status = next((reply.status for reply in replies if reply.status != Status.OK), Status.OK)
            values = tuple(value for reply in replies for value in reply.values or self._untouched)
            yield Reply(status, values if any(reply.values for reply in replies) else ())

    def expect(self, calls: Sequence[Call]) -> Iterator[Expectation]:
        def only(status: Status) -> Expectation:
            return Expectation(frozenset([status]))

        for parts in self._each(calls, self._expecting, self._answers.expectations, only):
            statuses: frozenset[Status] = frozenset()
            for part in parts:  # a block's status is that of its first failure
                statuses |= part.statuses - {Status.OK}
                if Status.OK not in part.statuses:
                    yield Expectation(statuses)
                    break
            else:
                yield Expectation(statuses | {Status.OK}, [value for part in parts for value in part.values])

    def _each(
        self,
        calls: Sequence[Call],
        follower: Follower,
        answer: Callable[[Windows, Parameters], Iterator[T]],
        otherwise: Callable[[Status], T],
    ) -> Iterator[list[T]]:
        """For each call, what is said of each of its results. Windows are answered many at a time."""
        batch: list[list[Asked | Status]] = []
        asked: list[Asked] = []
        for number, call in enumerate(calls, 1):
            batch.append(follower.follow(call))
            asked += [entry for entry in batch[-1] if isinstance(entry, Asked)]
            if number == len(calls) or len(asked) * self._plan.length >= BATCH_SAMPLES:
                answers: Iterator[T] = iter(())
                if asked:
                    answers = answer(
                        np.array([a.counts for a in asked]), np.array([a.parameters for a in asked], np.int64)
                    )
                for entries in batch:
                    yield [next(answers) if isinstance(entry, Asked) else otherwise(entry) for entry in entries]
                batch, asked = [], []

    def scenarios(self, seed: int) -> Iterator[Scenario]:
        plan, calls, random = self._plan, Calls(self._fitted, seed), np.random.default_rng(seed)
        labelled = dict(labelled_windows(plan, seed))
        count = len(labelled["random"]) // 3
        if self._fitted.nonlinear.fields or self._fitted.computed:
            shapes = np.vstack(list(shaped_windows(self._answers.reference, plan.signal, random, 2 * count)))
            labelled["close fits"] = made_valid(shapes, plan.signal)
        for label, windows in labelled.items():
            yield Scenario(label, calls.fits(windows))
        if self._fitted.parameters:
            yield Scenario("parameters", list(calls.wrong_parameters(labelled["random"][0])))
        some = {label: random.permutation(windows)[: max(4, count // 4)] for label, windows in labelled.items()}
        yield Scenario("rings", list(calls.rings(np.vstack(list(some.values())))))
        if self._fitted.design.window.stream:
            good = np.vstack([windows for label, windows in some.items() if label != "bad samples"])
            yield from (Scenario(*each) for each in calls.streams(random.permutation(good)))

    def replay(self, counts: Counts, *, for_results: bool = False) -> Iterator[Scenario]:
        return replayed(self._fitted, self._answers, np.asarray(counts[SIGNAL], float), for_results=for_results)

    def timing_scenarios(self, seed: int) -> Iterator[Scenario]:
        size, signal, calls = self._plan.length, self._plan.signal, Calls(self._fitted, None)
        skews = range(4 // signal.c_type.size)
        ordinary = self.typical(seed).calls
        yield Scenario("odd alignments", [call._replace(skew=skew) for skew in skews[1:] for call in ordinary])
        window = ordinary[0].arguments[0][:: self._plan.stride]
        each_end = max(4, _EVERY_WRAP_UP_TO**2 // size // 2)
        rings = [
            calls.ring(window, length, oldest)
            for length in (size, size + 1)
            for oldest in range(length)
            if min(oldest, length - 1 - oldest) <= each_end
        ]
        yield Scenario("every wrap of a ring", [ring._replace(skew=skew) for ring in rings for skew in skews])
        for call in self._arrivals:
            draws = np.random.default_rng(seed).random((min(2 * each_end, _MOST_ARRIVALS), 2))
            lines = np.array([calls.approaching(call, Fraction(when), steepness**2) for when, steepness in draws])
            yield Scenario("lines that arrive", calls.fits(made_valid(lines, signal)))

    @property
    def _arrivals(self) -> list[NonLinearCall]:
        return [field.call for field in self._fitted.nonlinear.fields if field.call.function == "time_to"]

    def typical(self, seed: int) -> Scenario:
        plan, signal, calls = self._plan, self._plan.signal, Calls(self._fitted, None)
        middle, reach = (signal.low + signal.high) / 2, (signal.high - signal.low) / 4
        noise = np.random.default_rng(seed).uniform(middle - reach, middle + reach, plan.length + TYPICAL_BLOCK)
        series = made_valid(noise, signal)
        window = series[: plan.length]
        if self._arrivals:
            window = made_valid(calls.approaching(self._arrivals[0]), signal)
        made = [*calls.fits(window[None]), calls.ring(window, plan.length, plan.length // 2)]
        if self._fitted.design.window.stream:
            made += [Call("init"), *calls.in_blocks(window), *calls.singly(window[-1:])]
            made.append(calls.filter(series[plan.length :]))
        return Scenario("typical", made)
