"""Calls of `fit` as calls of the ring's or the stream's functions, for firmware that has only those."""

from collections.abc import Container, Iterable, Iterator
from math import ceil

import numpy as np

from mcufit.fits.window.frames import WindowFit
from mcufit.kernel import RECORDING, Call, Scenario
from mcufit.oracle.window.following import Asked, Follower
from mcufit.oracle.window.sequences import Calls, push

_MOST_PUSHES = 2048  # in a scenario of test inputs, each of whose windows must be pushed whole


def without_fit(fit: WindowFit, scenario: Scenario, functions: Container[str]) -> Scenario:
    """The same windows, with the same parameters. A scenario of other calls stays as it is."""
    calls = scenario.calls
    if not calls or any(call.function != "fit" for call in calls):
        return scenario
    if "push" in functions or "read" in functions:
        step = 1 if scenario.label.startswith(RECORDING) else ceil(len(calls) * fit.length / _MOST_PUSHES)
        return Scenario(scenario.label, list(_pushed(fit, _asked(fit, calls[::step]))))
    if "fit_ring" in functions:
        return Scenario(scenario.label, list(_in_rings(fit, _asked(fit, calls))))
    return scenario


def _asked(fit: WindowFit, calls: Iterable[Call]) -> Iterator[Asked]:
    follower = Follower(fit)
    return (each for call in calls for each in follower.follow(call) if isinstance(each, Asked))


def _pushed(fit: WindowFit, windows: Iterable[Asked]) -> Iterator[Call]:
    """A window that is the last one moved on by a frame, as in a recording, takes one push."""
    yield Call("init")
    last = None
    for window, parameters in windows:
        slides = last is not None and np.array_equal(last[1:], window[:-1])
        yield from (push(fit, frame) for frame in (window[-1:] if slides else window).tolist())
        yield Call("read", (parameters,) * bool(fit.parameters))
        last = window


def _in_rings(fit: WindowFit, windows: Iterable[Asked]) -> Iterator[Call]:
    calls = Calls(fit, None)
    for number, (window, parameters) in enumerate(windows):
        ring = calls.ring(window, fit.length, number % fit.length)
        yield ring._replace(arguments=(*ring.arguments[:3], *(parameters,) * bool(fit.parameters)))
