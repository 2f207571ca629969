"""A short window's sums as a network of folds and totals."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from mcufit.exact.scale import nearest

Terms = dict[int, int]
"""The factor on each source node."""

_SECOND = 1 << 64


class NodeKind(Enum):
    SAMPLE = auto()
    FOLD = auto()  # its first source, plus a shift of the second
    TOTAL = auto()  # any number of terms, taken in any order; those on words have two weights
    WORD = auto()  # two samples
    WORD_FOLD = auto()
    WORD_TOTAL = auto()
    LOW_LANE = auto()
    HIGH_LANE = auto()  # with a second source, the low lane, if that may have borrowed from it
    TWINS = auto()  # two totals over the same sources: each term has two weights
    LOW_TWIN = auto()
    HIGH_TWIN = auto()


WORDS = NodeKind.WORD, NodeKind.WORD_FOLD, NodeKind.WORD_TOTAL


class Node(NamedTuple):
    kind: NodeKind
    terms: Terms
    oldest: int  # the first sample that it depends on


def two_weights(first: int, second: int) -> int:
    """As one factor, which adds and negates as they do."""
    return first + second * _SECOND


def both_weights(factor: int) -> tuple[int, int]:
    second = nearest(factor, _SECOND)
    return factor - second * _SECOND, second


class Network:
    """Nodes are numbered by their place in `nodes`. `rows` are the plan's sums."""

    def __init__(self, nodes: Sequence[Node], rows: Sequence[int] = ()) -> None:
        self.nodes = [node._replace(terms=dict(node.terms)) for node in nodes]
        self.rows = list(rows)
        self._known: dict[tuple[object, ...], int] = {}

    def add(self, kind: NodeKind, terms: Terms) -> int:
        self.nodes.append(Node(kind, terms, min((self.nodes[source].oldest for source in terms), default=0)))
        return len(self.nodes) - 1

    def shared(self, kind: NodeKind, terms: Terms) -> int:
        """Such a node, made once."""
        key = kind, *terms.items()
        if key not in self._known:
            self._known[key] = self.add(kind, terms)
        return self._known[key]

    def is_word(self, node: int) -> bool:
        return self.nodes[node].kind in WORDS

    def totals(self) -> dict[int, Terms]:
        return {place: node.terms for place, node in enumerate(self.nodes) if node.kind is NodeKind.TOTAL}

    def used(self) -> list[int]:
        """The nodes that the rows need."""
        found, waiting = set(), list(self.rows)
        while waiting:
            found.add(place := waiting.pop())
            waiting += self.nodes[place].terms.keys() - found
        return sorted(found)

    def add_term(self, terms: Terms, weight: int, first: int, factor: int, second: int) -> None:
        """terms += weight · (first + factor · second), through a fold."""
        if abs(factor) == 1 and second < first:
            weight, first, second = weight * factor, second, first
        node = self.shared(
            NodeKind.WORD_FOLD if self.is_word(first) else NodeKind.FOLD, {first: 1, second: factor}
        )
        if weight := weight + terms.pop(node, 0):
            terms[node] = weight
