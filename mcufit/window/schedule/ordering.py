"""An order for a network's steps that keeps few values in registers."""

from collections.abc import Iterator
from typing import NamedTuple

from mcufit.window.schedule.network import Kind, Network

GROWING = Kind.TOTAL, Kind.WORD_TOTAL, Kind.TWINS
"""These take one term at a time."""


class Step(NamedTuple):
    """Makes a node, or adds one term to a growing one."""

    node: int
    source: int | None = None
    completes: bool = True


def steps_of(network: Network, *, eager: bool) -> list[Step]:
    """Each row in turn, depth first; and in between, every step that needs no further register.

    With `eager`, every step is taken as soon as it can be, so that samples are used up as they come.
    """
    orderer = _Orderer(network, eager)
    # A plain total of the samples takes them in whatever order the other rows want.
    for row in sorted(network.rows, key=lambda row: set(network.nodes[row].terms.values()) == {1}):
        orderer.demand(row)
    return orderer.steps


class _Orderer:
    def __init__(self, network: Network, eager: bool) -> None:
        self.nodes, self.eager = network.nodes, eager
        self.steps: list[Step] = []
        used = network.used()
        self.needs = {node: sorted(self.nodes[node].terms, key=lambda s: self.nodes[s].oldest) for node in used}
        self.users: dict[int, list[int]] = {node: [] for node in used}
        for node in used:
            for source in self.needs[node]:
                self.users[source].append(node)
        self.made: set[int] = set()
        self.live: dict[int, None] = {}
        self.started: set[int] = set()

    def demand(self, node: int) -> None:
        while node not in self.made:
            needs = self.needs[node]
            ready = [source for source in needs if source in self.made]
            if self.nodes[node].kind in GROWING and ready:
                self._take(node, ready[:1])
            elif len(ready) == len(needs):
                self._take(node, ready)
            else:
                self.demand(next(source for source in needs if source not in self.made))
            while free := next(self._free(), None):
                self._take(*free)

    def _free(self) -> Iterator[tuple[int, list[int]]]:
        for source in self.live:
            for node in self.users[source]:
                sources = [source] if self.nodes[node].kind in GROWING else self.needs[node]
                if self.made.issuperset(sources):
                    uses_up = any(len(self.users[each]) == 1 for each in sources)
                    opens = self.nodes[node].kind in (Kind.LOW_LANE, Kind.HIGH_LANE)
                    if uses_up or node in self.started or (self.eager and not opens):
                        yield node, list(sources)

    def _take(self, node: int, sources: list[int]) -> None:
        for source in sources:
            self.needs[node].remove(source)
            self.users[source].remove(node)
            if not self.users[source]:
                del self.live[source]
        growing = self.nodes[node].kind in GROWING and sources
        self.steps.append(Step(node, sources[0] if growing else None, not self.needs[node]))
        self.started.add(node)
        if not self.needs[node]:
            self.made.add(node)
            if self.users[node]:
                self.live[node] = None
