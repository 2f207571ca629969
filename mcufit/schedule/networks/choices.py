"""The networks that a plan's sums can be had by: over samples, over words of two, and with twinned weights."""

from collections.abc import Iterator, Sequence

from mcufit.cores import Isa
from mcufit.exact.types import INT16, UINT16
from mcufit.fits.window.plan import WindowPlan
from mcufit.schedule.networks.factoring import factor_out, share_products
from mcufit.schedule.networks.network import WORDS, Network, Node, NodeKind, Terms, both_weights, two_weights
from mcufit.schedule.reader import has_pairs

Rows = tuple[tuple[int, ...], ...]
_FEW_PRODUCTS = {Isa.BASELINE: 8, Isa.MAINLINE: 12, Isa.DSP: 8}
"""In a total with more, the samples of three related weights lie too far apart to wait in registers."""
_SHORT_CONSTANT = 255  # which Armv6-M makes in one cycle
_TWINS = "A word of twins gathers one sum plus 65536 times another, which is also kept alone and taken out last."


def networks(plan: WindowPlan, isa: Isa) -> Iterator[tuple[str, Network]]:
    """Each with a sentence on how it works."""
    rows = tuple(total.weights for total in plan.sums)
    low, high = plan.signal.range
    few = _FEW_PRODUCTS[isa]
    found = {}
    if has_pairs(plan) and isa is Isa.DSP:
        found["Samples times their weights, two to an instruction"] = _for_duals(rows, low, high, few)
    elif (
        has_pairs(plan) and isa is Isa.BASELINE and low < 0 and plan.stride == 1
    ):  # its signed loads take three cycles
        found["Samples, two to a load, times their weights"] = _unpacked(_from_words(rows), few)
    else:
        found["Samples times their weights"] = _over_samples(rows, few)
        words = _over_words(rows, UINT16.high // high, few) if has_pairs(plan) and low >= 0 else Network([])
        if any(node.kind is NodeKind.WORD_FOLD for node in words.nodes):
            found["Samples, folded two at a time, times their weights"] = _unpacked(words, few)
    for method, network in found.items():
        if isa is Isa.BASELINE and (twinned := _with_twins(network)):
            yield f"{method}, two weights to a constant. {_TWINS}", twinned
        yield f"{method}.", network


def _factored(network: Network, few: int) -> Network:
    factor_out(network, few)
    share_products(network)
    return network


def _from_words(rows: Rows) -> Network:
    """The last sample of an odd number stays single."""
    length = len(rows[0])
    network = Network(
        [Node(NodeKind.WORD if k + 1 < length else NodeKind.SAMPLE, {}, k) for k in range(0, length, 2)]
    )
    for row in rows:
        weights = map(two_weights, row[::2], (*row[1::2], 0))
        network.rows.append(network.add(NodeKind.TOTAL, {node: each for node, each in enumerate(weights) if each}))
    return network


def _over_samples(rows: Rows, few: int) -> Network:
    network = Network([Node(NodeKind.SAMPLE, {}, index) for index in range(len(rows[0]))])
    network.rows = [
        network.add(NodeKind.TOTAL, {k: weight for k, weight in enumerate(row) if weight}) for row in rows
    ]
    return _factored(network, few)


def _over_words(rows: Rows, capacity: int, few: int) -> Network:
    """`capacity` words can be added up before a lane overflows."""
    network, ones = _from_words(rows), two_weights(1, 1)
    factor_out(network, few)
    for terms in network.totals().values() if capacity > 2 else ():
        whole = [
            node for node, weight in terms.items() if weight == ones and network.nodes[node].kind is NodeKind.WORD
        ]
        count = -(-len(whole) // capacity)
        for group in (whole[first::count] for first in range(count)):
            terms[network.add(NodeKind.WORD_TOTAL, {node: terms.pop(node) // ones for node in group})] = ones
    return network


def _for_duals(rows: Rows, low: int, high: int, few: int) -> Network:
    """Totals of unsigned words go twice as far as a dual multiply can read, and are taken apart instead."""
    network = _over_words(rows, UINT16.high // high if low >= 0 else INT16.high // max(high, -low), few)
    _unpack(network, (NodeKind.WORD_TOTAL,) if low >= 0 else ())
    return network


def _unpacked(words: Network, few: int) -> Network:
    network = Network(words.nodes, words.rows)
    _unpack(network, WORDS)
    return _factored(network, few)


def _unpack(network: Network, kinds: Sequence[NodeKind]) -> None:
    """The totals take each lane of such words on its own."""
    for terms in network.totals().values():
        for word in [node for node in terms if network.nodes[node].kind in kinds]:
            low = network.shared(NodeKind.LOW_LANE, {word: 1})
            high = network.shared(NodeKind.HIGH_LANE, {word: 1} | ({low: -1} if _borrows(network, word) else {}))
            terms |= {
                lane: weight
                for lane, weight in zip((low, high), both_weights(terms.pop(word)), strict=True)
                if weight
            }


def _borrows(network: Network, word: int) -> bool:
    return any(sign < 0 or _borrows(network, source) for source, sign in network.nodes[word].terms.items())


def _with_twins(original: Network) -> Network | None:
    """Where two totals weigh the same nodes, one constant holds both weights: a shift is quicker than a load."""
    network = Network(original.nodes, original.rows)
    totals = sorted(network.totals().items(), key=lambda item: -len(item[1]))
    for (low, low_terms), (high, high_terms) in zip(totals[::2], totals[1::2], strict=False):
        terms = _through_folds(network, low_terms, high_terms)
        if _twinning_pays([(abs(terms.get(node, 0)), abs(weight)) for node, weight in high_terms.items()]):
            twins = network.add(
                NodeKind.TWINS, {node: two_weights(w, high_terms.get(node, 0)) for node, w in terms.items()}
            )
            for place, kind in ((low, NodeKind.LOW_TWIN), (high, NodeKind.HIGH_TWIN)):
                network.nodes[place] = network.nodes[place]._replace(terms={network.add(kind, {twins: 1}): 1})
    return network if len(network.nodes) > len(original.nodes) else None


def _twinning_pays(sizes: Sequence[tuple[int, int]]) -> bool:
    fit = all(0 < low <= UINT16.high and high <= INT16.high for low, high in sizes)
    return fit and sum(min(each) > _SHORT_CONSTANT for each in sizes) > 2


def _through_folds(network: Network, terms: Terms, others: Terms) -> Terms:
    """The same total, taking in each fold that the other has: a·x + b·y = a·(x + f·y) + (b - a·f)·y."""
    terms = dict(terms)
    for node in sorted(others.keys() - terms.keys()):
        if network.nodes[node].kind is NodeKind.FOLD:
            (first, _), (second, factor) = network.nodes[node].terms.items()
            if first in terms and second in terms:
                terms[node] = terms.pop(first)
                terms[second] -= terms[node] * factor
    return {node: weight for node, weight in terms.items() if weight}
