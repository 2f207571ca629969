"""Windows and series of counts as calls of `fit`, `fit_ring` and the stream's functions."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from mcufit.fits.window.frames import WindowFit
from mcufit.fits.window.nonlinear.calls import NonLinearCall
from mcufit.kernel import Call
from mcufit.oracle.window.reference import Floats
from mcufit.oracle.window.vectors import Frames, Parameters, made_frames, middle_of, valid_ends

BATCH_SAMPLES = 1 << 20  # in the windows answered at once; keeps memory the same for any length of recording
_BLOCK_BYTES = 512  # of a block's results; calls must fit a small board's RAM
_SINGLE_PUSHES = 96
_MODELS = 37  # steps across a parameter in the model: the reference starts afresh for each value


def spread(fit: WindowFit, frames: Frames) -> Frames:
    """As buffers. Their other elements hold a count that would show if it were read."""
    *windows, length, signals = frames.shape
    if fit.stride == signals:
        return frames.reshape(*windows, length * signals)
    buffers = np.full((*windows, (length - 1) * fit.stride + signals), fit.sample_type.high)
    for place in range(signals):
        buffers[..., place :: fit.stride] = frames[..., place]
    return buffers


def push(fit: WindowFit, frame: list[int]) -> Call:
    return Call("push", (tuple(frame) if fit.has_frames else frame[0],))


class Calls:
    """Makes calls, with seeded parameters where the kernel has any. With no seed each is mid-range."""

    def __init__(self, fit: WindowFit, seed: int | None) -> None:
        self._fit, self._random = fit, np.random.default_rng(seed or 0)
        self._is_seeded = seed is not None
        fitting = max(_BLOCK_BYTES, fit.length) // (8 * len(fit.outputs))
        self.block = max(2, min(fitting, BATCH_SAMPLES // fit.length))

    def fits(self, windows: Frames, parameters: Parameters | None = None) -> list[Call]:
        given = (
            map(self._parameters, windows)
            if parameters is None
            else ((tuple(each),) for each in parameters.tolist())
        )
        pairs = enumerate(zip(windows, given, strict=True))
        return [Call("fit", (spread(self._fit, window), *own), skew=k % 4) for k, (window, own) in pairs]

    def wrong_parameters(self, window: Frames) -> Iterator[Call]:
        for place, channel in enumerate(self._fit.parameters.values()):
            for count in (*channel.refused_counts, *valid_ends(channel)):
                (counts,) = self._parameters(window)
                yield Call("fit", (spread(self._fit, window), (*counts[:place], count, *counts[place + 1 :])))

    def ring(self, window: Frames, length: int, oldest: int) -> Call:
        """The window in a ring whose other places hold a count that would show if it were read."""
        ring = np.full((length, window.shape[1]), self._fit.sample_type.high)
        ring[(oldest + np.arange(len(window))) % length] = window
        return Call(
            "fit_ring", (spread(self._fit, ring), length, oldest, *self._parameters(window)), skew=oldest % 4
        )

    def rings(self, windows: Frames) -> Iterator[Call]:
        size = self._fit.length
        for k, window in enumerate(windows):
            length = size + (0, 0, 1, 5)[k % 4]
            ends = [0, length - 1, length - size, (length - size + 1) % length]
            yield self.ring(window, length, ends[k // 4] if k < 16 else int(self._random.integers(length)))
        whole = self.ring(windows[0], size, 0)
        for length, oldest in ((size - 1, 0), (0, 0), (size, size), (size, 0xFFFFFFFF)):
            yield whole._replace(arguments=(whole.arguments[0], length, oldest, *whole.arguments[3:]))

    def read(self, recent: Frames) -> Call:
        return Call("read", self._parameters(recent))

    def filter(self, block: Frames) -> Call:
        return Call("filter", (spread(self._fit, block), len(block), *self._parameters(block)), len(block))

    def approaching(
        self, name: str, call: NonLinearCall, share: Fraction = Fraction(1, 2), steepness: float = 1
    ) -> Floats:
        """Frames in which that signal's line gets to time_to()'s value after this share of the horizon.

        At a steepness of 1, it starts from the end of the range.
        """
        signal, times, horizon = self._fit.signals[name], self._fit.design.window.instants, call.request.horizon
        assert horizon
        level = call.level
        if isinstance(level, str):
            channel = self._fit.parameters[level]
            level = channel.offset + channel.scale * middle_of(channel)
        goal = float((level - signal.offset) / signal.scale)
        start = signal.low if call.direction * signal.scale > 0 else signal.high
        arrival = times[-1] + horizon * share
        frames = np.tile([float(middle_of(each)) for each in self._fit.signals.values()], (len(times), 1))
        frames[:, list(self._fit.signals).index(name)] = [
            goal + steepness * (start - goal) * float((arrival - t - signal.delay) / (arrival - times[0]))
            for t in times
        ]
        return frames

    def singly(self, series: Frames) -> Iterator[Call]:
        for k, frame in enumerate(series.tolist()):
            yield push(self._fit, frame)
            yield self.read(series[: k + 1])

    def in_blocks(self, series: Frames, *, uneven: bool = False) -> Iterator[Call]:
        done = 0
        while done < len(series):
            block = series[done : done + (int(self._random.integers(self.block)) + 1 if uneven else self.block)]
            yield self.filter(block)._replace(skew=done % 4)
            done += len(block)

    def streams(self, windows: Frames) -> Iterator[tuple[str, list[Call]]]:
        """These windows end to end, through the start, a wrap of the history, bad samples and a second start."""
        size, signals = self._fit.length, self._fit.signals
        series = np.resize(windows.ravel(), (size + 2 * _SINGLE_PUSHES + min(6 * size, 600), len(signals)))
        filling = max(0, size - _SINGLE_PUSHES // 2)
        start = [Call("init"), self.read(series[:1]), *self.in_blocks(series[:filling])]
        yield "stream", [*start, *self.singly(series[filling : size + _SINGLE_PUSHES]), *start[:2]]
        yield (
            "filter",
            [Call("init"), *self.in_blocks(series[: size - 1]), *self.in_blocks(series[size - 1 :], uneven=True)],
        )
        calls = [Call("init"), *self.in_blocks(series[:size])]
        refused = [(place, count) for place, each in enumerate(signals.values()) for count in each.refused_counts]
        lows, highs = zip(*(each.range for each in signals.values()), strict=True)
        bad = series[:1].copy()
        for place, count in dict.fromkeys((*refused[:1], *refused[-1:])):
            after = made_frames(self._random.integers(lows, highs, (size + 8, len(lows)), endpoint=True), signals)
            bad = after[-1:].copy()
            bad[0, place] = count
            calls += [*self.singly(bad), *self.in_blocks(after[: max(0, size - 3)])]
            calls += [
                *self.singly(after[max(0, size - 3) :]),
                *self.in_blocks(np.insert(after, 3, bad, axis=0), uneven=True),
            ]
        if refused:
            yield "bad samples in a stream", [*calls, Call("init"), *self.singly(bad)]

    def _parameters(self, recent: Frames) -> tuple[tuple[int, ...], ...]:
        """The `params` argument, if there is one.

        Those in the model are anywhere in range. The others are a little or a lot ahead of the first signal.
        """
        channels = self._fit.parameters
        if not channels:
            return ()
        if not self._is_seeded:
            return (tuple(map(middle_of, channels.values())),)
        signal, random, (oldest, newest) = self._fit.first_signal, self._random, recent[[0, -1], 0].tolist()
        ahead = newest + (newest - oldest) * 2 ** random.uniform(-6, 4) * random.choice([1, 1, 1, 0, -1])
        value = signal.offset + signal.scale * Fraction(ahead)
        counts = {
            name: min(max(round((value - c.offset) / c.scale), c.low), c.high) for name, c in channels.items()
        }
        for name in self._fit.model_parameters:
            low, high = channels[name].range
            counts[name] = low + (high - low) * int(random.integers(_MODELS + 1)) // _MODELS
        return (tuple(channels[name].reading_near(count) for name, count in counts.items()),)
