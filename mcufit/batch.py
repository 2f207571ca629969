"""A recording's calls as arrays, so that making and judging them costs no Python for each one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from mcufit.kernel import Call
from mcufit.spec.channel import Channel

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Statuses = NDArray[np.int8]

_CALLS_AT_ONCE = 4096


def readings(counts: NDArray[Any], channel: Channel) -> Flags:
    """Which counts are in range and not `missing`. NaN, for no reading, is neither."""
    inside = (counts >= channel.low) & (counts <= channel.high)
    return inside & ~np.isin(counts, channel.marks) if channel.marks else inside


@dataclass(frozen=True, eq=False)
class CallGroup:
    """Calls of one function whose arguments have one shape. Each array has a row for each call."""

    function: str
    arguments: tuple[Integers, ...] = ()
    results: int = 1
    rows: Integers | None = None  # if these are the recording's results: the index of the newest row in each
    skews: int = 1  # as single calls, they take this many alignments in turn

    def call(self, place: int) -> Call:
        given = (each[place].tolist() for each in self.arguments)
        arguments = tuple(tuple(each) if isinstance(each, list) else each for each in given)
        return Call(self.function, arguments, self.results, place % self.skews)


class Expectations(NamedTuple):
    """What some calls of one group must give. With OK, each has a value for each field of its results."""

    group: int
    places: Integers  # in the group
    statuses: Integers
    values: Floats | None = None  # NaN where the field must hold its NONE
    tolerances: Floats | None = None
    may_be_none: Flags | bool = False
    fields: Integers | None = None  # of the bit-exact model, where that is quick too


class Batch(Sequence[Call]):
    """Calls to make in order. `order` names each one's group, which gives its calls in turn."""

    def __init__(self, groups: Sequence[CallGroup], order: NDArray[np.uint8]) -> None:
        self.groups, self.order = groups, order

    def screen(self, statuses: Statuses) -> Iterator[Expectations]:
        """What the reference can say of many calls at once, given the statuses that a runner returned.

        A call that is left out, or that does not agree, is judged singly. So this need know only the usual cases.
        """
        return iter(())

    def excerpt(self, statuses: Statuses, wanted: Flags) -> Integers:
        """The calls to make, in order, so that the wanted ones give what they give in the whole batch.

        An earlier call may be made again, to start afresh.
        """
        return np.flatnonzero(wanted)

    @cached_property
    def members(self) -> list[Integers]:
        """For each group, where its calls stand in the batch."""
        return [np.flatnonzero(self.order == number) for number in range(len(self.groups))]

    def places(self, indices: Integers) -> Iterator[tuple[int, int]]:
        """The group of each of these calls, and its place there."""
        for start in range(0, len(indices), _CALLS_AT_ONCE):
            some = indices[start : start + _CALLS_AT_ONCE]
            groups, places = self.order[some], np.zeros_like(some)
            for number, members in enumerate(self.members):
                places[groups == number] = np.searchsorted(members, some[groups == number])
            yield from zip(groups.tolist(), places.tolist(), strict=True)

    def __len__(self) -> int:
        return len(self.order)

    def __iter__(self) -> Iterator[Call]:
        return iter(Excerpt(self, np.arange(len(self))))

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, int):
            return Excerpt(self, np.array([chosen]))[0]
        return Excerpt(self, np.arange(chosen.start, chosen.stop, chosen.step))


@dataclass(frozen=True, eq=False)
class Excerpt(Sequence[Call]):
    """Some of a batch's calls. Each becomes a `Call` only when it is asked for."""

    batch: Batch
    indices: Integers

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[Call]:
        return (self.batch.groups[group].call(place) for group, place in self.batch.places(self.indices))

    @overload
    def __getitem__(self, index: int) -> Call: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Call]: ...
    def __getitem__(self, index: int | slice) -> Call | Sequence[Call]:
        some = Excerpt(self.batch, np.atleast_1d(self.indices[index]))
        return some if isinstance(index, slice) else next(iter(some))


def spanned(starts: Integers, ends: Integers, count: int) -> Flags:
    """Which of `count` places lie in any of these spans. Both ends are included."""
    edges = np.bincount(starts, minlength=count + 1) - np.bincount(ends + 1, minlength=count + 1)
    return np.cumsum(edges[:count]) > 0
