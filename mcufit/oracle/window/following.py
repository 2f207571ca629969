"""The model of a window's calls: which samples each one fits, or why it fits none. It keeps no running sums."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mcufit.batch import readings
from mcufit.fits.window.fitted import Fitted
from mcufit.kernel import Call, Status
from mcufit.oracle.window.vectors import Windows


class Asked(NamedTuple):
    """One window to fit."""

    counts: Windows
    parameters: Sequence[int]


class Follower:
    """Follows calls in order, and remembers what a stream was given."""

    def __init__(self, fitted: Fitted) -> None:
        self._plan, self._has_parameters = fitted.plan, bool(fitted.parameters)
        self._history: Windows = np.zeros(0, np.int64)

    def follow(self, call: Call) -> list[Asked | Status]:
        """An entry for each result of the call; or just its status, for one that has no result."""
        plan, arguments = self._plan, call.arguments
        parameters = arguments[-1] if self._has_parameters and arguments else ()
        match call.function:
            case "fit":
                return [Asked(self._channel(arguments[0])[: plan.length], parameters)]
            case "fit_ring":
                ring, length, oldest = arguments[:3]
                if length < plan.length or oldest >= length:
                    return [Status.NOT_READY if length < plan.length else Status.BAD_SAMPLE]
                return [Asked(self._channel(ring)[(oldest + np.arange(plan.length)) % length], parameters)]
            case "init":
                self._history = self._history[:0]
            case "push":
                self._history = np.append(self._history, arguments[0])[-plan.length :]
                return [
                    Status.OK
                    if plan.signal.accepts(arguments[0]) or not plan.signal.checked
                    else Status.BAD_SAMPLE
                ]
            case "read":
                return [
                    Asked(self._history, parameters) if len(self._history) == plan.length else Status.NOT_READY
                ]
            case "filter":
                return list(self._filtered(self._channel(arguments[0])[: arguments[1]], parameters))
        return [Status.OK]

    def _channel(self, buffer: Any) -> Windows:
        return np.asarray(buffer, np.int64)[:: self._plan.stride]

    def _filtered(self, block: Windows, parameters: Sequence[int]) -> Iterator[Asked | Status]:
        length, series = self._plan.length, np.concatenate([self._history, block])
        bad = np.concatenate([[0], np.cumsum(~readings(series, self._plan.signal))])
        for end in range(len(self._history) + 1, len(series) + 1):
            if end < length:
                yield Status.NOT_READY
            else:
                yield (
                    Status.BAD_SAMPLE
                    if bad[end] > bad[end - length]
                    else Asked(series[end - length : end], parameters)
                )
        self._history = series[-length:]
