"""Takes multiplies out of a network's totals: folds come before them, and shared parts after.

Every rewrite is an identity on integers, and goes first where it serves the most totals.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, product

from mcufit.ir.builder import is_power_of_two
from mcufit.schedule.networks.network import Network, NodeKind, Terms, two_weights

_ONES = two_weights(1, 1)

Relation = tuple[int, tuple[tuple[int, int], ...]]
"""A node whose weight is Σ factor · the weight of another node, with each such other node and its factor."""


def factor_out(network: Network, few: int) -> None:
    """Weights are taken as sums of others only in totals of no more than `few` products."""
    while _fold(network, _multiples) or _fold(network, partial(_sums_of_two, few)):
        pass


def _multiples(network: Network, terms: Terms) -> Iterator[Relation]:
    """Weights that differ by a sign or a shift need one multiply between them. Lanes cannot be shifted."""
    alike = defaultdict(list)
    for node, weight in terms.items():
        if abs(weight) not in (1, _ONES):
            is_word = network.is_word(node)
            alike[is_word, abs(weight) // (1 if is_word else weight & -weight)].append((abs(weight), node))
    for group in alike.values():
        for (_, first), (_, second) in combinations(sorted(group), 2):
            yield second, ((first, terms[second] // terms[first]),)


def _sums_of_two(few: int, network: Network, terms: Terms) -> Iterator[Relation]:
    """A weight that is the sum of two others needs two adds, and no multiply."""
    costly = sorted(node for node, weight in terms.items() if not is_power_of_two(weight) and abs(weight) != _ONES)
    for left, right, node in combinations(costly if len(costly) <= few else (), 3):
        for left_sign, right_sign in product((1, -1), repeat=2):
            alike = network.is_word(left) == network.is_word(right) == network.is_word(node)
            if alike and terms[node] == left_sign * terms[left] + right_sign * terms[right]:
                yield node, ((left, left_sign), (right, right_sign))


def _fold(network: Network, relations: Callable[[Network, Terms], Iterator[Relation]]) -> bool:
    served: dict[Relation, list[Terms]] = defaultdict(list)
    for terms in network.totals().values():
        for relation in relations(network, terms):
            served[relation].append(terms)
    most = max(map(len, served.values()), default=0)
    for node, others in sorted(
        (each for each in served if len(served[each]) == most), key=lambda r: abs(r[1][0][1])
    ):
        totals = served[node, others]
        if all(_holds(terms, node, others) for terms in totals):
            for terms in totals:
                del terms[node]
                for other, factor, weight in [(other, factor, terms.pop(other)) for other, factor in others]:
                    network.add_term(terms, weight, other, factor, node)
    return bool(most)


def _holds(terms: Terms, node: int, others: tuple[tuple[int, int], ...]) -> bool:
    present = all(other in terms for other, _ in others)
    return present and terms.get(node) == sum(factor * terms[other] for other, factor in others)


def share_products(network: Network) -> None:
    """Products that two totals have in common, up to one sign, become a part of both."""
    while True:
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
        if not common:
            return
        first, sign, second = max(common, key=common.__getitem__)
        shared = {
            node: weight for node, weight in totals[first].items() if totals[second].get(node) == sign * weight
        }
        part = network.add(NodeKind.TOTAL, shared)
        for terms, factor in ((totals[first], 1), (totals[second], sign)):
            for node in shared:
                del terms[node]
            terms[part] = factor
