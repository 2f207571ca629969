"""A count of a plan's work that is the same for every core: enough to tell when a shared basis clearly pays.

The unit is one add. A product includes fetching its weight.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mcufit.fixed.types import INT16, INT32
from mcufit.spec.channel import Channel
from mcufit.window.plan import Linear, Sum
from mcufit.window.schedule.folds import foldings, strands

LONGEST_UNROLLED = 48
"""Up to this many samples, each row is folded by its own symmetries. Beyond, only by those that all rows share."""

_LOAD = 1.0


class Walk(NamedTuple):
    """What the work of a sum depends on. `pattern` has equal and opposite entries where the weights do."""

    pattern: tuple[int, ...]
    largest: int
    wide: bool


class Product(NamedTuple):
    """One of the mix's."""

    multiplier: int
    wide: bool  # the sum
    shifted: bool  # the output


class Effort(NamedTuple):
    """For a window in one piece, and for a ring or a vector unit, which fold nothing."""

    folded: float
    unfolded: float


def walk_of(total: Sum) -> Walk:
    return Walk(total.weights, max(map(abs, total.weights)), total.wide)


def products_of(linears: Iterable[Linear]) -> list[Product]:
    return [Product(m, total.wide, linear.shift > 0) for linear in linears for m, total in linear.products]


def effort(walks: Sequence[Walk], products: Iterable[Product], signal: Channel) -> Effort:
    length = len(walks[0].pattern)
    prices = [_weighing(walk, signal) for walk in walks]
    folded = 0.0
    for segment in foldings(tuple(walk.pattern for walk in walks))[-1]:
        parts = [strands(walk.pattern, segment) for walk in walks]
        signs = {strand.signs for each in parts for strand in each}
        folds = len({each[: k + 1] for each in signs for k in range(len(each)) if each[k] and any(each[:k])})
        weighing = sum(len(each) * price for each, price in zip(parts, prices, strict=True))
        folded += len(segment.indices) * (weighing + folds)
    if length <= LONGEST_UNROLLED:
        counts = (len(set(map(abs, walk.pattern)) - {0}) for walk in walks)
        folded = min(
            folded, sum(length + count * (price - 1) for count, price in zip(counts, prices, strict=True))
        )
    rest = length * _LOAD + sum(map(mixing, products))
    return Effort(folded + rest, length * sum(prices) + rest)


def _weighing(walk: Walk, signal: Channel) -> float:
    if walk.largest == 1:
        return 1.5 if walk.wide else 1
    if not walk.wide:
        return 3 if walk.largest <= INT16.high else 3.5
    if walk.largest * (signal.high - signal.low) <= INT32.high:
        return 4
    if walk.largest <= INT16.high:
        return 5.5 if signal.c_type.bits <= 16 else 6.5
    return 7 if walk.largest <= INT32.high else 14


def mixing(product: Product) -> float:
    multiplier, wide, shifted = product
    digits = abs(multiplier) // (multiplier & -multiplier or 1)
    if digits <= 1:
        return 3 if wide else 1
    return (18 if wide else 9 if shifted else 3) * (1 if digits <= INT32.high else 2)
