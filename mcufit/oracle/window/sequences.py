"""Windows and series of counts as calls of `fit`, `fit_ring` and the stream's functions."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from mcufit.fits.window.fitted import Fitted
from mcufit.fits.window.nonlinear.calls import NonLinearCall
from mcufit.kernel import Call
from mcufit.oracle.window.reference import Floats
from mcufit.oracle.window.vectors import Windows, made_valid, valid_ends
from mcufit.spec.channel import Channel

BATCH_SAMPLES = 1 << 20  # in the windows answered at once; keeps memory the same for any length of recording
_BLOCK_BYTES = 512  # of a block's results; calls must fit a small board's RAM
_SINGLE_PUSHES = 96


class Calls:
    """Makes calls, with seeded parameters where the kernel has any. With no seed each is mid-range."""

    def __init__(self, fitted: Fitted, seed: int | None) -> None:
        self._fitted, self._plan, self._random = fitted, fitted.plan, np.random.default_rng(seed or 0)
        self._is_seeded = seed is not None
        result_bytes = 8 * len(fitted.outputs)
        fitting = max(_BLOCK_BYTES, self._plan.length) // result_bytes
        self.block = max(2, min(fitting, BATCH_SAMPLES // self._plan.length))

    def fits(self, windows: Windows) -> list[Call]:
        return [Call("fit", (self._spread(w), *self._parameters(w)), skew=k % 4) for k, w in enumerate(windows)]

    def wrong_parameters(self, window: Windows) -> Iterator[Call]:
        for place, channel in enumerate(self._fitted.parameters.values()):
            for count in (*channel.refused_counts, *valid_ends(channel)):
                (counts,) = self._parameters(window)
                yield Call("fit", (self._spread(window), (*counts[:place], count, *counts[place + 1 :])))

    def ring(self, window: Windows, length: int, oldest: int) -> Call:
        """The window in a ring whose other places hold a count that would show if it were read."""
        ring = np.full(length, self._plan.signal.c_type.high)
        ring[(oldest + np.arange(len(window))) % length] = window
        return Call("fit_ring", (self._spread(ring), length, oldest, *self._parameters(window)), skew=oldest % 4)

    def rings(self, windows: Windows) -> Iterator[Call]:
        size = self._plan.length
        for k, window in enumerate(windows):
            length = size + (0, 0, 1, 5)[k % 4]
            ends = [0, length - 1, length - size, (length - size + 1) % length]
            yield self.ring(window, length, ends[k // 4] if k < 16 else int(self._random.integers(length)))
        whole = self.ring(windows[0], size, 0)
        for length, oldest in ((size - 1, 0), (0, 0), (size, size), (size, 0xFFFFFFFF)):
            yield whole._replace(arguments=(whole.arguments[0], length, oldest, *whole.arguments[3:]))

    def read(self, recent: Windows) -> Call:
        return Call("read", self._parameters(recent))

    def filter(self, block: Windows) -> Call:
        return Call("filter", (self._spread(block), len(block), *self._parameters(block)), len(block))

    def approaching(self, call: NonLinearCall, share: Fraction = Fraction(1, 2), steepness: float = 1) -> Floats:
        """The counts of a line that gets to time_to()'s value after this share of the horizon.

        At a steepness of 1, it starts from the end of the range.
        """
        signal, times, horizon = self._plan.signal, self._fitted.design.window.instants, call.request.horizon
        assert horizon
        level = call.level
        if isinstance(level, str):
            channel = self._fitted.parameters[level]
            level = channel.offset + channel.scale * self._middle(channel)
        goal = float((level - signal.offset) / signal.scale)
        start = signal.low if call.direction * signal.scale > 0 else signal.high
        arrival = times[-1] + horizon * share
        return np.array(
            [goal + steepness * (start - goal) * float((arrival - t) / (arrival - times[0])) for t in times]
        )

    @staticmethod
    def _middle(channel: Channel) -> int:
        return int(made_valid(np.array((channel.low + channel.high) / 2), channel))

    def singly(self, series: Windows) -> Iterator[Call]:
        for k, count in enumerate(series.tolist()):
            yield Call("push", (count,))
            yield self.read(series[: k + 1])

    def in_blocks(self, series: Windows, *, uneven: bool = False) -> Iterator[Call]:
        done = 0
        while done < len(series):
            block = series[done : done + (int(self._random.integers(self.block)) + 1 if uneven else self.block)]
            yield self.filter(block)._replace(skew=done % 4)
            done += len(block)

    def streams(self, windows: Windows) -> Iterator[tuple[str, list[Call]]]:
        """These windows end to end, through the start, a wrap of the history, bad samples and a second start."""
        size, signal = self._plan.length, self._plan.signal
        series = np.resize(windows.ravel(), size + 2 * _SINGLE_PUSHES + min(6 * size, 600))
        filling = max(0, size - _SINGLE_PUSHES // 2)
        start = [Call("init"), self.read(series[:1]), *self.in_blocks(series[:filling])]
        yield "stream", [*start, *self.singly(series[filling : size + _SINGLE_PUSHES]), *start[:2]]
        yield (
            "filter",
            [Call("init"), *self.in_blocks(series[: size - 1]), *self.in_blocks(series[size - 1 :], uneven=True)],
        )
        calls = [Call("init"), *self.in_blocks(series[:size])]
        refused = signal.refused_counts
        for bad_count in dict.fromkeys((*refused[:1], *refused[-1:])):
            after = made_valid(self._random.integers(signal.low, signal.high, size + 8, endpoint=True), signal)
            calls += [*self.singly(np.array([bad_count])), *self.in_blocks(after[: max(0, size - 3)])]
            calls += [
                *self.singly(after[max(0, size - 3) :]),
                *self.in_blocks(np.insert(after, 3, bad_count), uneven=True),
            ]
        if refused:
            yield "bad samples in a stream", [*calls, Call("init"), *self.singly(np.array(refused[:1]))]

    def _spread(self, counts: Windows) -> Windows:
        """Other channels of an interleaved buffer hold a count that would show if it were read."""
        stride = self._plan.stride
        buffer = np.full((len(counts) - 1) * stride + 1, self._plan.signal.c_type.high)
        buffer[::stride] = counts
        return buffer

    def _parameters(self, recent: Windows) -> tuple[tuple[int, ...], ...]:
        """The `params` argument, if there is one: values ahead of the newest sample, by a little or a lot."""
        if not self._fitted.parameters:
            return ()
        if not self._is_seeded:
            return (tuple(map(self._middle, self._fitted.parameters.values())),)
        signal, random = self._plan.signal, self._random
        ahead = float(recent[-1]) + float(recent[-1] - recent[0]) * 2 ** random.uniform(-6, 4) * random.choice(
            [1, 1, 1, 0, -1]
        )
        value = signal.offset + signal.scale * Fraction(ahead)
        channels = self._fitted.parameters.values()
        return (
            tuple(c.reading_near(min(max(round((value - c.offset) / c.scale), c.low), c.high)) for c in channels),
        )
