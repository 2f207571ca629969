"""What a kernel says of whole windows, however they reached it: bit for bit, and by numpy."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from math import isnan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcufit.batch import Expectations, Flags, readings
from mcufit.exact.interval import Interval
from mcufit.fits.window.design import Design
from mcufit.fits.window.frames import WindowFit
from mcufit.fits.window.nonlinear.calls import NonLinearCall
from mcufit.fits.window.plan import Linear
from mcufit.kernel import Expectation, Expected, Reply, Status
from mcufit.oracle.window.definitions import Definitions
from mcufit.oracle.window.nonlinear import ExpectedColumn
from mcufit.oracle.window.vectors import Frames, Parameters, good_frames

_OK, _BAD_SAMPLE, _OVERFLOW = (frozenset([s]) for s in (Status.OK, Status.BAD_SAMPLE, Status.OVERFLOW))


class Answers(ABC):
    """Each solver has its own. `spans` are those of the integers that may not fit their outputs' fields."""

    is_linear = False  # so that windows which the model fits closely have nothing more to show

    def __init__(
        self,
        fit: WindowFit,
        design_at: Callable[[Mapping[str, int]], Design] | None = None,
        spans: Mapping[str, Interval] | None = None,
    ) -> None:
        self.fit, self.definitions = fit, Definitions(fit, design_at)
        self._limits = [output.limits for output in fit.outputs]
        ends = [(spans or {}).get(output.name, output.limits) for output in fit.outputs]
        self._narrow = [
            span[0] < low or span[1] > high for span, (low, high) in zip(ends, self._limits, strict=True)
        ]

    @abstractmethod
    def replies(self, frames: Frames, parameters: Parameters) -> Iterator[Reply]:
        """The twin's, for each window. One that is not `valid` gives BAD_SAMPLE."""

    @abstractmethod
    def columns(self, frames: Frames, parameters: Parameters) -> list[ExpectedColumn]:
        """numpy's values of each output."""

    def valid(self, frames: Frames, parameters: Parameters) -> Flags:
        """Which windows can be fitted."""
        return np.asarray(good_frames(frames, self.fit.signals).all(axis=1) & self.valid_parameters(parameters))

    def valid_parameters(self, parameters: Parameters) -> Flags:
        valid = np.ones(len(parameters), bool)
        for channel, counts in zip(self.fit.parameters.values(), parameters.T, strict=True):
            valid &= readings(counts, channel)
        return valid

    def kept(self, frames: Frames) -> Flags | None:
        """Which frames of each window are fitted, where some may be left out."""
        return None

    def fields(self, frames: Frames) -> NDArray[Any] | None:
        """The twin's fields for all of these windows at once, where that is quick."""
        return None

    def linears(self, signal: str) -> Sequence[Linear]:
        """Rows of constant weights, whose extremes and worst cases are to be tried."""
        return ()

    def hard_windows(self, seed: int) -> Iterator[tuple[str, Frames, Parameters | None]]:
        """More windows to try, under a label, with their parameters unless any will do."""
        return iter(())

    @property
    def arrivals(self) -> list[tuple[str, NonLinearCall]]:
        """Each time_to(), and its signal."""
        return []

    def screen(self, frames: Frames, parameters: Parameters) -> Expectations:
        """numpy's answers as arrays, for the windows that can have only one status."""
        valid = self.valid(frames, parameters)
        values, tolerances, may_be_none, may_overflow, must_overflow = self._expected(frames, parameters)
        statuses = np.where(valid, np.where(must_overflow, Status.OVERFLOW, Status.OK), Status.BAD_SAMPLE)
        places = np.flatnonzero(~valid | must_overflow | ~may_overflow)
        if (fields := self.fields(frames)) is not None:
            kept = statuses[places, None] == Status.OK  # or the integers may not fit
            fields = np.where(kept, fields[places], 0).astype(np.int64)
        return Expectations(
            0, places, statuses[places], values[places], tolerances[places], may_be_none[places], fields
        )

    def narrowed(self, values: Sequence[int | None]) -> Reply:
        """From each output's integer, or None for NONE."""
        fields = []
        for value, (low, high) in zip(values, self._limits, strict=True):
            if value is not None and not low <= value <= high:
                return Reply(Status.OVERFLOW)
            fields.append(high + 1 if value is None else value)
        return Reply(Status.OK, tuple(fields))

    def _expected(self, frames: Frames, parameters: Parameters) -> tuple[NDArray[Any], ...]:
        """Each output's value, tolerance and whether it may be NONE; then if a call may and must overflow."""
        outputs = self.fit.outputs
        with np.errstate(all="ignore"):
            columns = self.columns(frames, parameters)
        values, tolerances, may_be_none = map(np.column_stack, zip(*columns, strict=True))
        low, high = (np.array(self._limits, float) * [[float(output.scale)] for output in outputs]).T
        room = np.minimum(values - low, high - values)
        doubt = tolerances + [float(output.max_error) for output in outputs]
        # An angle near a half turn may come out on either side.
        wraps = [output.modulus is not None for output in outputs]
        may_overflow = (((room < doubt) | wraps) & self._narrow).any(axis=1)
        must_overflow = ((room < -doubt) & ~may_be_none & ~np.array(wraps)).any(axis=1)
        return values, tolerances, may_be_none, may_overflow, must_overflow

    def expectations(self, frames: Frames, parameters: Parameters) -> Iterator[Expectation]:
        """numpy's answers."""
        values, tolerances, may_be_none, may_overflow, must_overflow = self._expected(frames, parameters)
        for k, valid in enumerate(self.valid(frames, parameters)):
            if not valid:
                yield Expectation(_BAD_SAMPLE)
            elif must_overflow[k]:
                yield Expectation(_OVERFLOW)
            else:
                numbers = (None if isnan(value) else value for value in values[k].tolist())
                expected = list(map(Expected, numbers, tolerances[k].tolist(), may_be_none[k].tolist()))
                yield Expectation(_OK | _OVERFLOW if may_overflow[k] else _OK, expected)
