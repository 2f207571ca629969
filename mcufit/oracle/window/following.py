"""The model of a window's calls: which samples each one fits, or why it fits none. It keeps no running sums."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mcufit.fits.window.frames import WindowFit
from mcufit.kernel import Call, Status
from mcufit.oracle.window.vectors import Frames


class Asked(NamedTuple):
    """One window to fit."""

    counts: Frames
    parameters: Sequence[int]


class Follower:
    """Follows calls in order, and remembers what a stream was given."""

    def __init__(self, fit: WindowFit) -> None:
        self._fit = fit
        self._history: Frames = np.zeros((0, len(fit.signals)), np.int64)

    def follow(self, call: Call) -> list[Asked | Status]:
        """An entry for each result of the call; or just its status, for one that has no result."""
        size, arguments = self._fit.length, call.arguments
        parameters = arguments[-1] if self._fit.parameters and arguments else ()
        match call.function:
            case "fit":
                return [Asked(self._frames(arguments[0], np.arange(size)), parameters)]
            case "fit_ring":
                ring, length, oldest = arguments[:3]
                if length < size or oldest >= length:
                    return [Status.NOT_READY if length < size else Status.BAD_SAMPLE]
                return [Asked(self._frames(ring, (oldest + np.arange(size)) % length), parameters)]
            case "init":
                self._history = self._history[:0]
            case "push":
                frame = np.atleast_1d(np.asarray(arguments[0], np.int64))[: len(self._fit.signals)]
                self._history = np.vstack([self._history, frame])[-size:]
                counts = zip(self._fit.signals.values(), frame.tolist(), strict=True)
                if any(signal.checked and not signal.accepts(count) for signal, count in counts):
                    return [Status.BAD_SAMPLE]
            case "read":
                return [Asked(self._history, parameters) if len(self._history) == size else Status.NOT_READY]
            case "filter":
                return list(self._filtered(self._frames(arguments[0], np.arange(arguments[1])), parameters))
        return [Status.OK]

    def _frames(self, buffer: Any, numbers: Frames) -> Frames:
        places = numbers[:, None] * self._fit.stride + np.arange(len(self._fit.signals))
        return np.asarray(buffer, np.int64).take(places)

    def _filtered(self, block: Frames, parameters: Sequence[int]) -> Iterator[Asked | Status]:
        length, series = self._fit.length, np.concatenate([self._history, block])
        for end in range(len(self._history) + 1, len(series) + 1):
            yield Status.NOT_READY if end < length else Asked(series[end - length : end], parameters)
        self._history = series[-length:]
