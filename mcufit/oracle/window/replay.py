"""A recording as batches of a window's calls."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mcufit.batch import Batch, CallGroup, Expectations, Flags, Floats, Integers, Statuses, readings, spanned
from mcufit.errors import McufitError
from mcufit.exact.printing import nearest_float
from mcufit.fits.window.fitted import Fitted
from mcufit.kernel import RECORDING, Scenario, Status
from mcufit.oracle.window.answers import Answers
from mcufit.oracle.window.sequences import BATCH_SAMPLES, Calls
from mcufit.oracle.window.vectors import Windows, made_valid

_SKEWS = 4


def replayed(fitted: Fitted, answers: Answers, recorded: Floats, *, for_results: bool) -> Iterator[Scenario]:
    """`fit` on every run of samples. To check a stream, the same samples then go through `filter`."""
    length, signal = fitted.plan.length, fitted.plan.signal
    if len(recorded) < length:
        raise McufitError(f"{len(recorded)} rows cannot fill a window of {length}", "Use a longer recording.")
    # A row with no reading goes in as a count that the kernel refuses, if it has one.
    refused, is_good = signal.refused_counts, readings(recorded, signal)
    series = np.where(is_good, recorded, refused[0] if refused else 0).astype(np.int64)
    gaps = np.concatenate([[0], np.cumsum(~is_good)])
    whole = gaps[length:] == gaps[: len(gaps) - length]
    if not whole.any():
        raise McufitError(f"no {length} rows in a row are valid", "Check the column, range and scale.")
    starts = np.arange(len(whole)) if refused else np.flatnonzero(whole)
    windows, size = sliding_window_view(series, length), max(1, BATCH_SAMPLES // length // fitted.plan.stride)
    fits = (
        Scenario(RECORDING, _Fits(fitted, answers, windows, starts[k : k + size]))
        for k in range(0, len(starts), size)
    )
    is_streamed = fitted.design.window.stream and not for_results
    return chain(fits, _streams(fitted, answers, series, starts) if is_streamed else ())


def _streams(fitted: Fitted, answers: Answers, series: Windows, starts: Integers) -> Iterator[Scenario]:
    # Where the kernel cannot be told of a gap, the stream starts again after it.
    for run in np.split(starts, np.flatnonzero(np.diff(starts) > 1) + 1):
        for first in range(run[0], run[-1] + 1, BATCH_SAMPLES):
            part = series[first : min(first + BATCH_SAMPLES, run[-1] + 1) + fitted.plan.length - 1]
            yield Scenario(f"{RECORDING}, streamed", _Filtered(fitted, answers, part))


class _Fits(Batch):
    def __init__(self, fitted: Fitted, answers: Answers, windows: Windows, starts: Integers) -> None:
        is_unbroken = starts[-1] - starts[0] < len(starts)
        self._answers, self._windows = (
            answers,
            windows[starts[0] : starts[-1] + 1] if is_unbroken else windows[starts],
        )
        self._parameters = _made_up(fitted, self._windows)
        arguments = (_spread(fitted, self._windows), *[self._parameters] * bool(fitted.parameters))
        fits = CallGroup("fit", arguments, rows=starts + fitted.plan.length - 1, skews=_SKEWS)
        super().__init__([fits], np.zeros(len(starts), np.uint8))

    def screen(self, statuses: Statuses) -> Iterator[Expectations]:
        yield self._answers.screen(self._windows, self._parameters)


class _Filtered(Batch):
    """`init`, blocks that fill the window but for one sample, and then blocks with a result for each sample."""

    _MAIN = 3  # the group of the whole blocks among the latter

    def __init__(self, fitted: Fitted, answers: Answers, series: Windows) -> None:
        self._length, self._block = fitted.plan.length, Calls(fitted, None).block
        self._answers, self._series, self._parameters = answers, series, []
        groups, sizes = [CallGroup("init")], [1]
        for part in np.split(series, [self._length - 1]):
            whole, rest = np.split(part, [len(part) - len(part) % self._block])
            for blocks in (whole.reshape(-1, self._block), rest.reshape(-1, len(rest) or 1)):
                count = np.full(len(blocks), blocks.shape[1])
                self._parameters.append(_made_up(fitted, blocks))
                arguments = (_spread(fitted, blocks), count, *self._parameters[-1:] * bool(fitted.parameters))
                groups.append(CallGroup("filter", arguments, blocks.shape[1], skews=_SKEWS))
                sizes.append(len(blocks))
        super().__init__(groups, np.repeat(np.arange(len(groups), dtype=np.uint8), sizes))

    def screen(self, statuses: Statuses) -> Iterator[Expectations]:
        """Only the blocks whose every result is OK."""
        block, parameters = self._block, self._parameters[self._MAIN - 1]
        windows, size = (
            sliding_window_view(self._series, self._length),
            max(1, BATCH_SAMPLES // self._length // block),
        )
        for first in range(0, len(parameters), size):
            some = parameters[first : first + size]
            each = self._answers.screen(windows[first * block :][: len(some) * block], some.repeat(block, axis=0))
            blocks = each.places // block
            is_whole = np.bincount(blocks[each.statuses == Status.OK], minlength=len(some)) == block
            if len(places := np.flatnonzero(is_whole)):
                arrays = (each.values, each.tolerances, each.may_be_none, each.fields)
                joined = [
                    a[is_whole[blocks]].reshape(len(places), -1) if isinstance(a, np.ndarray) else a
                    for a in arrays
                ]
                yield Expectations(self._MAIN, first + places, np.full(len(places), Status.OK), *joined)  # type: ignore[arg-type]

    def excerpt(self, statuses: Statuses, wanted: Flags) -> Integers:
        ends, reach = np.flatnonzero(wanted), self._length // self._block + 2
        needed = spanned(np.maximum(ends - reach, 0), ends, len(self))
        needed[0] = True
        return np.flatnonzero(needed)


def _spread(fitted: Fitted, counts: Windows) -> Windows:
    """Other channels of an interleaved buffer hold a count that would show if it were read."""
    if (stride := fitted.plan.stride) == 1:
        return counts
    buffers = np.full((len(counts), (counts.shape[1] - 1) * stride + 1), fitted.plan.signal.c_type.high)
    buffers[:, ::stride] = counts
    return buffers


def _made_up(fitted: Fitted, recent: Windows) -> Integers:
    """For each row of samples, parameters that lie ahead of the newest, by a little or a lot."""
    signal, parameters = fitted.plan.signal, np.zeros((len(recent), len(fitted.parameters)), np.int64)
    if fitted.parameters:
        random = np.random.default_rng(0)
        reach = 2 ** random.uniform(-6, 4, len(recent)) * random.choice([1, 1, 1, 0, -1], len(recent))
        ahead = recent[:, -1] + (recent[:, -1] - recent[:, 0]) * reach
        for column, channel in zip(parameters.T, fitted.parameters.values(), strict=True):
            offset, scale = (signal.offset - channel.offset) / channel.scale, signal.scale / channel.scale
            with np.errstate(all="ignore"):
                column[:] = made_valid(
                    np.nan_to_num(nearest_float(offset) + nearest_float(scale) * ahead), channel
                )
    return parameters
