"""An order for a network's steps that keeps few values in registers."""

from collections.abc import Iterator
from typing import NamedTuple

from mcufit.schedule.networks.network import WORDS, Network, NodeKind

_GROWING = NodeKind.TOTAL, NodeKind.WORD_TOTAL, NodeKind.TWINS
"""These take one term at a time."""


class NodeStep(NamedTuple):
    """Makes a node, or adds one term to a growing one."""

    node: int
    source: int | None = None
    completes: bool = True


def orders_of(network: Network) -> list[tuple[NodeStep, ...]]:
    """Those worth pricing."""
    orders = [_steps(network, eager=False, newer_first=False)]
    nodes = [network.nodes[node] for node in network.used()]
    opened = {source for node in nodes if node.kind not in WORDS for source in node.terms}
    # Where words are only folded and totalled, they take fewest registers once that is done.
    if any(network.nodes[source].kind in (NodeKind.SAMPLE, NodeKind.WORD) for source in opened):
        orders[:0] = (_steps(network, eager=True, newer_first=newer_first) for newer_first in (False, True))
    return list(dict.fromkeys(orders))


def _steps(network: Network, *, eager: bool, newer_first: bool) -> tuple[NodeStep, ...]:
    """Each row in turn, depth first; and in between, every step that needs no further register.

    With `eager`, a total takes each term as soon as it can, so that samples are used up as they come.
    Otherwise the words are all read and folded first. With `newer_first`, a fold's newer source is made first.
    """
    orderer = _Orderer(network, eager, newer_first)

    def is_plain(row: int) -> bool:
        return len(set(network.nodes[row].terms.values())) == 1

    first_folds = [] if eager else orderer.first_folds()
    # A plain total of the samples takes them in whatever order the others want, and is done when they are read.
    rows = sorted(network.rows, key=lambda row: (is_plain(row) != bool(first_folds), orderer.size(row)))
    for node in (*first_folds, *rows):
        orderer.demand(node)
    return tuple(orderer.steps)


class _Orderer:
    def __init__(self, network: Network, eager: bool, newer_first: bool) -> None:
        self.nodes, self.eager = network.nodes, eager
        self.steps: list[NodeStep] = []
        used = network.used()
        self.needs = {node: sorted(self.nodes[node].terms, key=lambda s: self.nodes[s].oldest) for node in used}
        for node in used if newer_first else ():
            if self.nodes[node].kind not in _GROWING:
                self.needs[node].reverse()
        self.users: dict[int, list[int]] = {node: [] for node in used}
        for node in used:
            for source in self.needs[node]:
                self.users[source].append(node)
        self.made: set[int] = set()
        self.live: dict[int, None] = {}
        self.started: set[int] = set()
        self.constant = 0  # of the last multiply

    def size(self, node: int) -> int:
        return sum(
            self.size(source) if self.nodes[source].kind is NodeKind.TOTAL else 1 for source in self.needs[node]
        )

    def first_folds(self) -> list[int]:
        folds = [node for node in self.needs if self.nodes[node].kind is NodeKind.WORD_FOLD]
        return [
            node for node in folds if all(self.nodes[source].kind is NodeKind.WORD for source in self.needs[node])
        ]

    def demand(self, node: int) -> None:
        while node not in self.made:
            needs = self.needs[node]
            ready = [source for source in needs if source in self.made]
            if self.nodes[node].kind in _GROWING and ready:
                self._take(node, ready[:1])
            elif len(ready) == len(needs):
                self._take(node, ready)
            else:
                self.demand(max((source for source in needs if source not in self.made), key=self._uses_up))
            while free := min(self._free(), default=None):
                self._take(*free[1:])

    def _uses_up(self, node: int) -> int:
        """How many values that are now waiting it is made from."""
        return 1 if node in self.made else sum(map(self._uses_up, self.needs[node]))

    def _free(self) -> Iterator[tuple[tuple[int, ...], int, list[int]]]:
        """Each after its rank: those that free a register come first, and then those that need no new constant."""
        for source in self.live:
            for node in self.users[source]:
                grows = self.nodes[node].kind in _GROWING
                sources = [source] if grows else self.needs[node]
                if self.made.issuperset(sources):
                    size = abs(self.nodes[node].terms[source]) if grows else 1
                    uses_up = sum(len(self.users[each]) == 1 for each in sources)
                    if uses_up or node in self.started or (self.eager and grows) or size == self.constant:
                        freed = uses_up + (node in self.started)
                        yield (size not in (1, self.constant), -freed, size.bit_length() > 64), node, list(sources)

    def _take(self, node: int, sources: list[int]) -> None:
        for source in sources:
            self.needs[node].remove(source)
            self.users[source].remove(node)
            if not self.users[source]:
                del self.live[source]
        growing = self.nodes[node].kind in _GROWING and sources
        if growing and abs(self.nodes[node].terms[sources[0]]) > 1:
            self.constant = abs(self.nodes[node].terms[sources[0]])
        self.steps.append(NodeStep(node, sources[0] if growing else None, not self.needs[node]))
        self.started.add(node)
        if not self.needs[node]:
            self.made.add(node)
            if self.users[node]:
                self.live[node] = None
