"""A recording as batches of a window's calls."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mcufit.batch import Batch, CallGroup, Expectations, Flags, Floats, Integers, Statuses, readings, spanned
from mcufit.errors import McufitError
from mcufit.exact.printing import nearest_float
from mcufit.fits.window.frames import WindowFit
from mcufit.kernel import RECORDING, Counts, Scenario, Status, signal_channels
from mcufit.oracle.window.answers import Answers
from mcufit.oracle.window.sequences import BATCH_SAMPLES, Calls, spread
from mcufit.oracle.window.vectors import Frames, good_frames, made_valid, middle_of

_SKEWS = 4


def recorded_frames(fit: WindowFit, counts: Counts) -> Floats:
    return np.column_stack([np.asarray(counts[key], float) for key in signal_channels(fit.signals)])


def sliding(series: Frames, length: int) -> Frames:
    """Every window, with no copy."""
    return sliding_window_view(series, length, axis=0).transpose(0, 2, 1)


def whole_starts(is_good: Flags, fit: WindowFit, spare: int = 0) -> Integers:
    """Where the windows start whose frames are all good, but for so many. A grid's start only with a row."""
    gaps, step = np.concatenate([[0], np.cumsum(~is_good)]), fit.design.window.samples_per_row
    return step * np.flatnonzero((gaps[fit.length :] - gaps[: len(gaps) - fit.length] <= spare)[::step])


def fitted_starts(fit: WindowFit, recorded: Floats, can_be_told: Flags) -> Integers:
    """Those of the windows that the C is given, and can fit."""
    starts = whole_starts(good_frames(recorded, fit.signals), fit, fit.design.window.skip)
    return starts if can_be_told.all() else np.intersect1d(starts, whole_starts(can_be_told, fit))


def as_given(fit: WindowFit, recorded: Floats) -> tuple[Frames, Flags]:
    """The frames that the C is given, and which of them it can be given at all."""
    series, can_be_told = np.zeros(recorded.shape, np.int64), np.ones(len(recorded), bool)
    for place, signal in enumerate(fit.signals.values()):
        # A row with no reading goes in as a count that the kernel refuses, if it has one.
        refused, is_good = signal.refused_counts, readings(recorded[:, place], signal)
        series[:, place] = np.where(is_good, recorded[:, place], refused[0] if refused else 0)
        can_be_told &= is_good | bool(refused)
    return series, can_be_told


def samples_left_out(answers: Answers, counts: Counts, rows: Integers) -> Integers:
    """For the result at each of these rows: the recording's samples that it leaves out, in order, and then -1."""
    fit, window = answers.fit, answers.fit.design.window
    series, _ = as_given(fit, recorded_frames(fit, counts))
    windows, found = sliding(series, fit.length), np.full((len(rows), window.skip), -1)
    size = max(1, BATCH_SAMPLES // fit.length // len(fit.signals))
    for first in range(0, len(rows), size):
        starts = (rows[first : first + size] + 1) * window.samples_per_row - fit.length
        if (kept := answers.kept(windows[starts])) is not None:
            numbers, places = np.nonzero(~kept)
            ranks = np.arange(len(numbers)) - np.searchsorted(numbers, numbers)
            found[first + numbers, ranks] = starts[numbers] + places
    return found


def replayed(answers: Answers, recorded: Floats, *, for_results: bool) -> Iterator[Scenario]:
    """`fit` on every run of frames. To check a stream, the same frames then go through `filter`."""
    fit = answers.fit
    length, skip = fit.length, fit.design.window.skip
    if len(recorded) < length:
        raise McufitError(f"{len(recorded)} rows cannot fill a window of {length}", "Use a longer recording.")
    series, can_be_told = as_given(fit, recorded)
    if not len(fitted_starts(fit, recorded, can_be_told)):
        cause = "no row holds a whole grid" if fit.design.window.grid else f"no {length} rows in a row are valid"
        cure = "Check the column, range and scale. If the file holds raw counts, add --counts."
        raise McufitError(cause + f", but for {skip}" * bool(skip), cure)
    starts = whole_starts(can_be_told, fit)
    windows, size = sliding(series, length), max(1, BATCH_SAMPLES // length // fit.stride)
    fits = (
        Scenario(RECORDING, _Fits(answers, windows, starts[k : k + size])) for k in range(0, len(starts), size)
    )
    is_streamed = fit.design.window.stream and not fit.design.window.grid and not for_results
    return chain(fits, _streams(answers, series, starts) if is_streamed else ())


def _streams(answers: Answers, series: Frames, starts: Integers) -> Iterator[Scenario]:
    # Where the kernel cannot be told of a gap, the stream starts again after it.
    for run in np.split(starts, np.flatnonzero(np.diff(starts) > 1) + 1):
        for first in range(run[0], run[-1] + 1, BATCH_SAMPLES):
            part = series[first : min(first + BATCH_SAMPLES, run[-1] + 1) + answers.fit.length - 1]
            yield Scenario(f"{RECORDING}, streamed", _Filtered(answers, part))


class _Fits(Batch):
    def __init__(self, answers: Answers, windows: Frames, starts: Integers) -> None:
        fit = answers.fit
        is_unbroken = starts[-1] - starts[0] < len(starts)
        self._answers, self._windows = (
            answers,
            windows[starts[0] : starts[-1] + 1] if is_unbroken else windows[starts],
        )
        self._parameters = _made_up(fit, self._windows)
        arguments = (spread(fit, self._windows), *[self._parameters] * bool(fit.parameters))
        rows = (starts + fit.length - 1) // fit.design.window.samples_per_row
        fits = CallGroup("fit", arguments, rows=rows, skews=_SKEWS)
        super().__init__([fits], np.zeros(len(starts), np.uint8))

    def screen(self, statuses: Statuses) -> Iterator[Expectations]:
        yield self._answers.screen(self._windows, self._parameters)


class _Filtered(Batch):
    """`init`, blocks that fill the window but for one sample, and then blocks with a result for each sample."""

    _MAIN = 3  # the group of the whole blocks among the latter

    def __init__(self, answers: Answers, series: Frames) -> None:
        fit = answers.fit
        self._length, self._block = fit.length, Calls(fit, None).block
        self._answers, self._series, self._parameters = answers, series, []
        groups, sizes = [CallGroup("init")], [1]
        width = len(fit.signals)
        for part in np.split(series, [self._length - 1]):
            whole, rest = np.split(part, [len(part) - len(part) % self._block])
            for blocks in (whole.reshape(-1, self._block, width), rest.reshape(-1, len(rest) or 1, width)):
                count = np.full(len(blocks), blocks.shape[1])
                self._parameters.append(_made_up(fit, blocks))
                arguments = (spread(fit, blocks), count, *self._parameters[-1:] * bool(fit.parameters))
                groups.append(CallGroup("filter", arguments, blocks.shape[1], skews=_SKEWS))
                sizes.append(len(blocks))
        super().__init__(groups, np.repeat(np.arange(len(groups), dtype=np.uint8), sizes))

    def screen(self, statuses: Statuses) -> Iterator[Expectations]:
        """Only the blocks whose every result is OK."""
        block, parameters = self._block, self._parameters[self._MAIN - 1]
        windows, size = (
            sliding(self._series, self._length),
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


def _made_up(fit: WindowFit, recent: Frames) -> Integers:
    """For each window, parameters that lie ahead of its first signal. Those in the model are mid-range."""
    signal, parameters = fit.first_signal, np.zeros((len(recent), len(fit.parameters)), np.int64)
    if fit.parameters:
        random = np.random.default_rng(0)
        reach = 2 ** random.uniform(-6, 4, len(recent)) * random.choice([1, 1, 1, 0, -1], len(recent))
        ahead = recent[:, -1, 0] + (recent[:, -1, 0] - recent[:, 0, 0]) * reach
        for column, channel in zip(parameters.T, fit.parameters.values(), strict=True):
            offset, scale = (signal.offset - channel.offset) / channel.scale, signal.scale / channel.scale
            with np.errstate(all="ignore"):
                column[:] = made_valid(
                    np.nan_to_num(nearest_float(offset) + nearest_float(scale) * ahead), channel
                )
        for name in fit.model_parameters:
            parameters[:, list(fit.parameters).index(name)] = middle_of(fit.parameters[name])
    return parameters
