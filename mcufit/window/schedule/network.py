"""A short window's sums as a network that shares what it can: folds before the multiplies, and parts after.

Every rewrite is an identity on integers.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import Enum, auto
from itertools import combinations, product
from typing import NamedTuple

from mcufit.window.schedule.builder import is_power_of_two

Terms = dict[int, int]
"""The factor on each source node."""

_FEW_PRODUCTS = 8  # among more, a weight that is the sum of two others is chance, and its samples lie far apart


class Kind(Enum):
    SAMPLE = auto()
    FOLD = auto()  # its first source, plus a shift of the second
    TOTAL = auto()  # any number of terms, taken in any order
    WORD = auto()  # two samples
    WORD_FOLD = auto()
    WORD_TOTAL = auto()
    LOW_LANE = auto()
    HIGH_LANE = auto()
    TWINS = auto()  # two totals, each factor holding two weights: see `twin_weights`
    LOW_TWIN = auto()
    HIGH_TWIN = auto()


class Node(NamedTuple):
    kind: Kind
    terms: Terms
    oldest: int  # the first sample that it depends on


class Network:
    """Nodes are numbered by their place in `nodes`, where the samples come first. `rows` are the sums."""

    def __init__(self, nodes: Sequence[Node], rows: Sequence[int]) -> None:
        self.nodes = [node._replace(terms=dict(node.terms)) for node in nodes]
        self.rows = list(rows)
        self._known: dict[tuple[object, ...], int] = {}

    def add(self, kind: Kind, terms: Terms) -> int:
        self.nodes.append(Node(kind, terms, min((self.nodes[source].oldest for source in terms), default=0)))
        return len(self.nodes) - 1

    def shared(self, kind: Kind, terms: Terms) -> int:
        """Such a node, made once."""
        key = kind, *terms.items()
        if key not in self._known:
            self._known[key] = self.add(kind, terms)
        return self._known[key]

    def totals(self) -> dict[int, Terms]:
        return {place: node.terms for place, node in enumerate(self.nodes) if node.kind is Kind.TOTAL}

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
        node = self.shared(Kind.FOLD, {first: 1, second: factor})
        if weight := weight + terms.pop(node, 0):
            terms[node] = weight


def network_of(rows: Sequence[Sequence[int]]) -> Network:
    network = Network([Node(Kind.SAMPLE, {}, index) for index in range(len(rows[0]))], ())
    network.rows = [network.add(Kind.TOTAL, {k: weight for k, weight in enumerate(row) if weight}) for row in rows]
    while _fold_equal_weights(network):
        pass
    for terms in network.totals().values():
        while _split_a_weight(network, terms):
            pass
    while _share_products(network):
        pass
    return network


def _fold_equal_weights(network: Network) -> bool:
    """Two nodes whose weights differ by a sign or a shift need one multiply. What serves most rows goes first."""
    served: dict[tuple[int, int, int], list[Terms]] = defaultdict(list)
    for terms in network.totals().values():
        alike = defaultdict(list)
        for node, weight in terms.items():
            if abs(weight) > 1:
                alike[abs(weight) // (weight & -weight)].append((abs(weight), node))
        for group in alike.values():
            for (_, first), (_, second) in combinations(sorted(group), 2):
                served[first, terms[second] // terms[first], second].append(terms)
    most = max(map(len, served.values()), default=0)
    for first, factor, second in sorted((f for f in served if len(served[f]) == most), key=lambda f: abs(f[1])):
        rows = served[first, factor, second]
        if all(first in terms and terms.get(second) == factor * terms[first] for terms in rows):
            for terms in rows:
                del terms[second]
                network.add_term(terms, terms.pop(first), first, factor, second)
    return bool(most)


def _split_a_weight(network: Network, terms: Terms) -> bool:
    """A weight that is the sum of two others needs two adds, and no multiply."""
    costly = sorted((node for node in terms if not is_power_of_two(terms[node])), key=lambda n: -abs(terms[n]))
    for node, left, right in combinations(costly if len(costly) <= _FEW_PRODUCTS else (), 3):
        for left_sign, right_sign in product((1, -1), repeat=2):
            if terms[node] == left_sign * terms[left] + right_sign * terms[right]:
                _, left_weight, right_weight = map(terms.pop, (node, left, right))
                network.add_term(terms, left_weight, left, left_sign, node)
                network.add_term(terms, right_weight, right, right_sign, node)
                return True
    return False


def _share_products(network: Network) -> bool:
    """Products that two totals have in common, up to one sign, become a part of both."""
    totals = network.totals()
    users: dict[tuple[int, int], list[int]] = defaultdict(list)
    for total, terms in totals.items():
        for node, weight in terms.items():
            if not is_power_of_two(weight):
                users[node, abs(weight)].append(total)
    common = Counter(
        (first, totals[second][node] // totals[first][node], second)
        for (node, _), sharing in users.items()
        for first, second in combinations(sharing, 2)
    )
    for (first, sign, second), _ in common.most_common(1):
        shared = {
            node: weight for node, weight in totals[first].items() if totals[second].get(node) == sign * weight
        }
        part = network.add(Kind.TOTAL, shared)
        for terms, factor in ((totals[first], 1), (totals[second], sign)):
            for node in shared:
                del terms[node]
            terms[part] = factor
    return bool(common)
