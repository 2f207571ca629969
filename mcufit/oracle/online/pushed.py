"""Which rows a fit holds after each of many pushes, by the manual's rules."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from mcufit.batch import Flags, Integers, readings
from mcufit.spec.channel import Channel
from mcufit.spec.document import Spec

WRAP = 1 << 32


class PushedRows:
    """`counts` has each push's inputs and then its samples. `init` comes before those that `restarts` marks.

    A fit that would be full starts again too. Each array has an entry for each push.
    """

    def __init__(self, spec: Spec, counts: Integers, restarts: Flags) -> None:
        assert spec.online
        self._spec, self._window, self.counts, self.restarts = spec, spec.online, counts, restarts.copy()
        self.inputs, self.samples = counts[:, : len(spec.inputs)], counts[:, len(spec.inputs) :]
        self.clock = next((i for i, each in enumerate(spec.inputs.values()) if each.clock), None)
        self.span = max((each.span or 0 for each in spec.inputs.values()), default=0)
        self.is_on_time = np.ones(len(counts), bool)
        self._stamps = np.zeros(len(counts), np.int64)  # the newest so far; these never wrap
        if self.clock is not None:
            self._follow_clock(counts[:, self.clock])
        elif self._window.total:
            self.restarts |= _since(restarts) % (self._window.total + self._window.lead) == 0

    def _follow_clock(self, given: Integers) -> None:
        total, lead, span, stamps = self._window.total, self._window.lead, self.span, self._stamps.data
        newest = start = 0
        for row, (stamp, is_first) in enumerate(zip(given.tolist(), self.restarts.tolist(), strict=True)):
            pause = (stamp - newest) % WRAP
            stamps[row] = newest + pause * (pause < WRAP - span)
            taken = row - start - lead
            if is_first or (total and taken > 0 and (taken == total or stamps[row - lead] - stamps[start] > span)):
                self.restarts[row], stamps[row], start = True, newest + pause, row
            elif pause >= WRAP - span:
                self.is_on_time[row] = False
            newest = stamps[row]

    @cached_property
    def depths(self) -> Integers:
        """How many pushes came before since `init`."""
        return _since(self.restarts)

    @cached_property
    def good_inputs(self) -> Flags:
        return are_readings(self.inputs, self._spec.inputs.values())

    @cached_property
    def _good_samples(self) -> Flags:
        return are_readings(self.samples, self._spec.measured_signals.values())

    @cached_property
    def is_accepted(self) -> Flags:
        """Whether the push answers OK."""
        return self.good_inputs & self.is_on_time & self._good_samples

    @cached_property
    def is_good(self) -> Flags:
        """Whether the row that the push completes, with the inputs of `lead` pushes before, is fitted."""
        lead = self._window.lead
        weights = self.inputs[:, [each.weight for each in self._spec.inputs.values()]]
        earlier = np.roll(self.good_inputs & self.is_on_time & weights.all(axis=1), lead)
        return (self.depths >= lead) & earlier & self._good_samples

    @cached_property
    def times(self) -> Integers:
        """That row's time. They never fall."""
        if self.clock is None or not (lead := self._window.lead):
            return self._stamps
        return self._stamps[np.arange(len(self.counts)) - np.minimum(self.depths, lead)]

    @cached_property
    def sizes(self) -> Integers:
        """How many rows back the fit reaches, whether they are good or not."""
        times = self.times
        sizes: Integers = self.depths + 1
        if self._window.samples:
            np.minimum(sizes, self._window.samples, out=sizes)
        if self.clock is not None and self._window.samples:
            np.minimum(sizes, np.arange(1, len(times) + 1) - np.searchsorted(times, times - self.span), out=sizes)
        if self.clock is not None and self._window.forgetting:
            np.minimum(sizes, _since(np.diff(times, prepend=times[0]) > self.span) + 1, out=sizes)
        return sizes

    def good_rows(self, ends: Integers) -> Integers:
        """How many good rows the fit has after each of these pushes."""
        return np.asarray(self._good_before[ends + 1] - self._good_before[ends + 1 - self.sizes[ends]])

    @cached_property
    def _good_before(self) -> Integers:
        return np.concatenate([[0], np.cumsum(self.is_good)])


def are_readings(counts: Integers, channels: Iterable[Channel]) -> Flags:
    """Whether each row has one in every column."""
    good = np.ones(len(counts), bool)
    for column, channel in zip(counts.T, channels, strict=True):
        good &= readings(column, channel)
    return good


def _since(marks: Flags) -> Integers:
    """At each place, how far back the last mark is."""
    places = np.arange(len(marks))
    return places - np.maximum.accumulate(places * marks)
