"""Testing a window's kernel: the bit-exact model, the reference's expectations, and the calls to make."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import TypeVar

import numpy as np

from mcufit.kernel import FILL, Call, Counts, Expectation, Reply, Scenario, Status
from mcufit.oracle.window.answers import Answers
from mcufit.oracle.window.following import Asked, Follower
from mcufit.oracle.window.nonlinear import shaped_windows
from mcufit.oracle.window.replay import recorded_frames, replayed
from mcufit.oracle.window.sequences import BATCH_SAMPLES, Calls
from mcufit.oracle.window.vectors import (
    BAD_SAMPLES,
    Frames,
    Parameters,
    labelled_windows,
    made_frames,
    made_valid,
    side_by_side,
)

TYPICAL_BLOCK = 64
_EVERY_WRAP_UP_TO = 256  # samples
_MOST_ARRIVALS = 512
_REMEMBERED = 1 << 22  # samples, in the windows whose replies are kept
T = TypeVar("T")


class WindowOracle:
    """The `Oracle` of a window."""

    def __init__(self, answers: Answers) -> None:
        self._fit, self._answers = answers.fit, answers
        self._running, self._expecting = Follower(self._fit), Follower(self._fit)
        self._untouched = tuple(o.type.wrap(int.from_bytes(FILL * o.type.size)) for o in self._fit.outputs)
        self._known: dict[bytes, Reply] = {}

    def _replies(self, frames: Frames, parameters: Parameters) -> Iterator[Reply]:
        """The twin's. A check asks for each window again and again: by each entry point, and for the cores."""
        if len(self._known) * max(frames[0].size, 64) > _REMEMBERED:
            self._known = {}
        keys = [row.tobytes() for row in np.hstack([frames.reshape(len(frames), -1), parameters])]
        if new := {key: place for place, key in enumerate(keys) if key not in self._known}:
            places = list(new.values())
            self._known.update(zip(new, self._answers.replies(frames[places], parameters[places]), strict=True))
        return map(self._known.__getitem__, keys)

    def run(self, calls: Sequence[Call]) -> Iterator[Reply]:
        for replies in self._each(calls, self._running, self._replies, Reply):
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
        answer: Callable[[Frames, Parameters], Iterator[T]],
        otherwise: Callable[[Status], T],
    ) -> Iterator[list[T]]:
        """For each call, what is said of each of its results. Windows are answered many at a time."""
        batch: list[list[Asked | Status]] = []
        asked: list[Asked] = []
        for number, call in enumerate(calls, 1):
            batch.append(follower.follow(call))
            asked += [entry for entry in batch[-1] if isinstance(entry, Asked)]
            if number == len(calls) or len(asked) * self._fit.length >= BATCH_SAMPLES:
                answers: Iterator[T] = iter(())
                if asked:
                    answers = answer(
                        np.array([a.counts for a in asked]), np.array([a.parameters for a in asked], np.int64)
                    )
                for entries in batch:
                    yield [next(answers) if isinstance(entry, Asked) else otherwise(entry) for entry in entries]
                batch, asked = [], []

    def scenarios(self, seed: int) -> Iterator[Scenario]:
        fit, answers = self._fit, self._answers
        calls, random, each_signal = Calls(fit, seed), np.random.default_rng(seed), []
        for place, (name, signal) in enumerate(fit.signals.items()):
            each_signal.append(
                own := dict(labelled_windows(signal, fit.length, answers.linears(name), seed + place))
            )
            count = len(own["random"]) // 3
            if not answers.is_linear:
                shapes = shaped_windows(answers.definitions.usual_reference(name), signal, random, 2 * count)
                own["close fits"] = made_valid(np.vstack(list(shapes)), signal)
        labelled = side_by_side(each_signal, seed)
        for label, windows in labelled.items():
            yield Scenario(label, calls.fits(windows))
        for label, windows, parameters in answers.hard_windows(seed):
            yield Scenario(label, calls.fits(windows, parameters))
            labelled[label] = windows
        if self._fit.parameters:
            yield Scenario("parameters", list(calls.wrong_parameters(labelled["random"][0])))
        some = {label: random.permutation(windows)[: max(4, count // 4)] for label, windows in labelled.items()}
        yield Scenario("rings", list(calls.rings(np.vstack(list(some.values())))))
        if self._fit.design.window.stream:
            good = np.vstack([windows for label, windows in some.items() if label != BAD_SAMPLES])
            yield from (Scenario(*each) for each in calls.streams(random.permutation(good)))

    def replay(self, counts: Counts, *, for_results: bool = False) -> Iterator[Scenario]:
        return replayed(self._answers, recorded_frames(self._fit, counts), for_results=for_results)

    def timing_scenarios(self, seed: int) -> Iterator[Scenario]:
        size, calls = self._fit.length, Calls(self._fit, None)
        skews = range(4 // self._fit.sample_type.size)
        ordinary = self.typical(seed).calls
        yield Scenario("odd alignments", [call._replace(skew=skew) for skew in skews[1:] for call in ordinary])
        window, _ = self._usual_frames(seed)
        each_end = max(4, _EVERY_WRAP_UP_TO**2 // size // 2)
        rings = [
            calls.ring(window, length, oldest)
            for length in (size, size + 1)
            for oldest in range(length)
            if min(oldest, length - 1 - oldest) <= each_end
        ]
        yield Scenario("every wrap of a ring", [ring._replace(skew=skew) for ring in rings for skew in skews])
        for arrival in self._answers.arrivals:
            draws = np.random.default_rng(seed).random((min(2 * each_end, _MOST_ARRIVALS), 2))
            lines = np.array(
                [calls.approaching(*arrival, Fraction(when), steepness**2) for when, steepness in draws]
            )
            yield Scenario("lines that arrive", calls.fits(made_frames(lines, self._fit.signals)))

    def _usual_frames(self, seed: int) -> tuple[Frames, Frames]:
        """A window, and a block to follow it."""
        fit, random = self._fit, np.random.default_rng(seed)
        lows, highs = np.array([signal.range for signal in fit.signals.values()]).T
        middle, reach = (lows + highs) / 2, (highs - lows) / 4
        if limits := fit.design.window.outlier:  # an ordinary window has no outlier
            for place, (name, signal) in enumerate(fit.signals.items()):
                if limit := limits.get(name) if isinstance(limits, Mapping) else limits:
                    reach[place] = min(Fraction(reach[place]), limit / abs(signal.scale) / 4)
        noise = random.uniform(middle - reach, middle + reach, (fit.length + TYPICAL_BLOCK, len(lows)))
        window, block = np.split(made_frames(noise, fit.signals), [fit.length])
        if arrivals := self._answers.arrivals:
            window = made_frames(Calls(fit, None).approaching(*arrivals[0]), fit.signals)
        return window, block

    def typical(self, seed: int) -> Scenario:
        size, calls, (window, block) = self._fit.length, Calls(self._fit, None), self._usual_frames(seed)
        made = [*calls.fits(window[None]), calls.ring(window, size, size // 2)]
        if self._fit.design.window.stream:
            made += [Call("init"), *calls.in_blocks(window), *calls.singly(window[-1:]), calls.filter(block)]
        return Scenario("typical", made)
