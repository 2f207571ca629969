"""Rewrites of a network that put two things in one word: two samples, or the weights of two rows."""

from mcufit.fixed.scale import nearest
from mcufit.fixed.types import INT16, UINT16
from mcufit.window.schedule.builder import UnfitError
from mcufit.window.schedule.network import Kind, Network, Node, Terms

LANES = Kind.LOW_LANE, Kind.HIGH_LANE
_TWIN_PLACE = 1 << 32
_SHORT_CONSTANT = 255  # which Armv6-M makes in one cycle


def in_words(original: Network, length: int, *, folding: bool, capacity: int) -> Network:
    """Samples come two to a load. With `folding`, words are folded and totalled before they are taken apart.

    `capacity` is how many words can be added up without a lane overflowing.
    """
    network = Network(original.nodes, original.rows)
    nodes = network.nodes
    words = {}
    for index in range(0, length - 1, 2):
        nodes.append(Node(Kind.WORD, {}, index))
        words[index] = len(nodes) - 1
        _become_lanes(network, (index, index + 1), words[index])
    if not folding:
        return network
    folds = {
        tuple(nodes[place].terms.items()): place for place in network.used() if nodes[place].kind is Kind.FOLD
    }
    packed = 0
    for ((first, _), (second, sign)), place in folds.items():
        beside = folds.get(((first + 1, 1), (second + 1, sign)))
        if first in words and second in words and abs(sign) == 1 and beside:
            _become_lanes(
                network, (place, beside), network.add(Kind.WORD_FOLD, {words[first]: 1, words[second]: sign})
            )
            packed += 1
    if not packed:
        raise UnfitError
    for total in original.totals() if capacity > 2 else ():
        _total_words(network, nodes[total].terms, words, capacity)
    return network


def _become_lanes(network: Network, places: tuple[int, int], word: int) -> None:
    for place, kind in zip(places, LANES, strict=True):
        network.nodes[place] = network.nodes[place]._replace(kind=kind, terms={word: 1})


def _total_words(network: Network, terms: Terms, words: dict[int, int], capacity: int) -> None:
    whole = [index for index in words if terms.get(index) == terms.get(index + 1) == 1]
    count = -(-len(whole) // capacity)
    for group in (whole[first::count] for first in range(count)):
        total = network.add(Kind.WORD_TOTAL, {words[index]: 1 for index in group})
        for index in group:
            del terms[index], terms[index + 1]
        terms |= {network.add(kind, {total: 1}): 1 for kind in LANES}


def with_twins(original: Network) -> Network:
    """Where two totals weigh the same nodes, one constant holds both weights: a shift is quicker than a load."""
    network = Network(original.nodes, original.rows)
    totals = sorted(network.totals().items(), key=lambda item: -len(item[1]))
    twinned = False
    for (low, low_terms), (high, high_terms) in zip(totals[::2], totals[1::2], strict=False):
        terms = _through_folds(network, low_terms, high_terms)
        saved = sum(
            min(abs(terms.get(node, 0)), abs(weight)) > _SHORT_CONSTANT for node, weight in high_terms.items()
        )
        fits = all(
            0 < abs(terms.get(node, 0)) <= UINT16.high and abs(weight) <= INT16.high
            for node, weight in high_terms.items()
        )
        if fits and saved > 2 and all(abs(weight) <= UINT16.high for weight in terms.values()):
            twins = network.add(
                Kind.TWINS, {node: w + high_terms.get(node, 0) * _TWIN_PLACE for node, w in terms.items()}
            )
            for place, kind in ((low, Kind.LOW_TWIN), (high, Kind.HIGH_TWIN)):
                network.nodes[place] = network.nodes[place]._replace(terms={network.add(kind, {twins: 1}): 1})
            twinned = True
    if not twinned:
        raise UnfitError
    return network


def twin_weights(factor: int) -> tuple[int, int]:
    """The low twin's weight, and the high one's."""
    high = nearest(factor, _TWIN_PLACE)
    return factor - high * _TWIN_PLACE, high


def _through_folds(network: Network, terms: Terms, others: Terms) -> Terms:
    """The same total, taking in each fold that the other has: a·x + b·y = a·(x + f·y) + (b - a·f)·y."""
    terms = dict(terms)
    for node in others.keys() - terms.keys():
        if network.nodes[node].kind is Kind.FOLD:
            (first, _), (second, factor) = network.nodes[node].terms.items()
            if first in terms and second in terms:
                terms[node] = terms.pop(first)
                terms[second] -= terms[node] * factor
    return {node: weight for node, weight in terms.items() if weight}
