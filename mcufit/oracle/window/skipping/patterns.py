"""Windows with gaps and spikes where they are hardest: at the ends, side by side, and at the threshold."""

from collections.abc import Iterator, Mapping
from fractions import Fraction

import numpy as np

from mcufit.batch import Floats, Integers
from mcufit.exact.printing import nearest_float
from mcufit.oracle.window.reference import WindowReference
from mcufit.oracle.window.stack import ReferenceStack
from mcufit.oracle.window.vectors import made_valid
from mcufit.spec.channel import Signal


class Patterns:
    """Each array that it makes has a window in each row, as frames. `limits` has the signals with a test."""

    def __init__(
        self,
        signals: Mapping[str, Signal],
        references: Mapping[str, WindowReference],
        limits: Mapping[str, Fraction],
        skip: int,
        seed: int,
    ) -> None:
        self._signals, self._references, self._skip = signals, references, skip
        self._limits = {name: nearest_float(limit / references[name].count) for name, limit in limits.items()}
        self._basis, self._random = next(iter(references.values())).orthonormal[0], np.random.default_rng(seed)
        self._length = len(self._basis)

    def labelled(self) -> Iterator[tuple[str, Integers]]:
        patterns = list(self._patterns())
        if any(signal.is_guarded for signal in self._signals.values()):
            windows = [self._with_gaps(window, each) for each in patterns for window in self._backgrounds(each)]
            yield "gaps", np.array(windows)
        if self._limits:
            yield (
                "spikes",
                np.array([self._spiked(each, is_even) for each in patterns for is_even in (False, True)]),
            )
            yield "spikes at the threshold", np.array(list(self._at_the_threshold()))
            mixed = [self._with_gaps(self._spiked(each[1:], False), each[:1]) for each in patterns]
            yield (
                "gaps and spikes",
                np.array(mixed + [self._with_gaps(self._spiked(p[:1], False), p[1:]) for p in patterns]),
            )

    def _patterns(self) -> Iterator[Integers]:
        """Of one sample, two, as many as may be left out, and one more."""
        length, by_leverage = self._length, np.argsort(-np.square(self._basis).sum(axis=1), kind="stable")
        for count in sorted({1, min(2, self._skip), self._skip, self._skip + 1}):
            run = np.arange(count)
            yield from (run, length - 1 - run, run + (length - count) // 2, by_leverage[:count])
            yield self._random.permutation(length)[:count]

    def _close_fit(self, noise: float) -> Floats:
        """In the middle of each range. The noise is a share of the signal's limit."""
        columns = []
        for name, signal in self._signals.items():
            reference, half = self._references[name], (signal.high - signal.low) / 2
            shape = reference.columns @ self._random.normal(size=reference.columns.shape[1])
            counts = signal.low + half + shape * half / 4 / np.abs(shape).max()
            misfit = ReferenceStack.of(reference).misfit(counts[None])[0]
            scatter = self._random.uniform(-1, 1, self._length) * noise * self._limits.get(name, half / 8)
            columns.append(counts - misfit * (1 if signal.scale > 0 else -1) + scatter)
        return np.column_stack(columns)

    def _valid(self, window: Floats) -> Integers:
        return np.column_stack(list(map(made_valid, window.T, self._signals.values())))

    def _backgrounds(self, places: Integers) -> Iterator[Integers]:
        """A close fit, and the corner of the range that carries the fit farthest at the first of the places."""
        yield self._valid(self._close_fit(0.25))
        others = np.delete(self._basis, places[: self._skip], axis=0)
        pull = self._basis @ np.linalg.lstsq(others.T @ others, self._basis[places[0]], rcond=None)[0]
        yield self._valid(
            np.outer(np.sign(pull) * self._random.choice([-1e12, 1e12]), np.ones(len(self._signals)))
        )

    def _with_gaps(self, window: Integers, places: Integers) -> Integers:
        refused = [(k, count) for k, each in enumerate(self._signals.values()) for count in each.refused_counts]
        for place in places if refused else ():
            column, count = refused[self._random.integers(len(refused))]
            window[place, column] = count
        return window

    def _watched(self) -> tuple[int, str]:
        name = list(self._limits)[self._random.integers(len(self._limits))]
        return list(self._signals).index(name), name

    def _spiked(self, places: Integers, is_even: bool) -> Integers:
        """Spikes that are alike, on a window with no noise, make ties."""
        window, (column, name) = self._close_fit(0 if is_even else 0.25), self._watched()
        for place in places:
            column, name = (column, name) if is_even else self._watched()
            signal, limit = self._signals[name], self._limits[name]
            size = 3 * limit if is_even else limit * ((signal.high - signal.low) / limit) ** self._random.random()
            window[place, column] += size * (1 if is_even else self._random.choice([-1, 1]))
        return self._valid(window)

    def _at_the_threshold(self) -> Iterator[Integers]:
        """One sample that lies just under its limit from the fit of the others, at it, and just over."""
        for place in (0, self._length // 2, self._length - 1):
            (column, name), side = self._watched(), self._random.choice([-1, 1])
            window, reference, limit = (
                self._valid(self._close_fit(0.05)),
                self._references[name],
                self._limits[name],
            )
            others = np.delete(np.arange(self._length), place)
            levels, roots = reference.levels(window[:, column]), reference.orthonormal[1]
            columns = reference.columns[others] * roots[others, None]
            fit = reference.columns[place] @ np.linalg.lstsq(columns, (levels * roots)[others], rcond=None)[0]
            centre = window[place, column] + (fit - levels[place]) * (1 if self._signals[name].scale > 0 else -1)
            for excess in (-limit / 50, -2, -1, 0, 1, 2, limit / 50):
                moved = window.astype(float)
                moved[place, column] = centre + side * (limit + excess)
                yield self._valid(moved)
